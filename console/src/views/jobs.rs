//! What can be done to a job, in whichever view it is selected.

use waypost_shared::{catalog::source_of, command::Command, ids::JobName};

use crate::{
    friction::Question,
    state::{Action, Context, Deed},
};

const NO_JOB: &str = "Select a job or a source with the arrows first.";

/// `jobs` are the chosen ones.
pub fn actions(jobs: &[&str], context: &Context) -> Vec<Action> {
    let paused = context.live().map_or(&[][..], |summary| &summary.paused);
    let are_paused = !jobs.is_empty() && jobs.iter().all(|job| paused.iter().any(|it| it == job));
    let (label, verb) = match are_paused {
        true => ("resume", "Resume"),
        false => ("pause", "Pause"),
    };
    let switch = |job: &&str| match (job.to_string(), are_paused) {
        (job, true) => Command::Resume { job },
        (job, false) => Command::Pause { job },
    };
    let switching = Deed::for_each(jobs.iter().map(switch).collect(), |count| {
        let names = jobs.iter().map(|job| job.to_string());
        Question::new(format!("{verb} {count} jobs?")).touching(names)
    });

    let only = match jobs {
        [only] => Some(*only),
        _ => None,
    };
    let outbox = only.and_then(|job| JobName::from(job).source().cloned());
    let replay = outbox.map(|source| Deed::Begin(format!("replay {source} --from ")));
    let compare = only.and_then(source_of).map(|source| {
        Deed::change(Command::CompareSource {
            source: source.into(),
            allow_removals: false,
        })
    });
    vec![
        Action::given('z', label, switching, NO_JOB),
        Action::given('e', "replay", replay, "Select one outbox first."),
        Action::given(
            'c',
            "compare source",
            compare,
            "Select one catalog source first.",
        ),
    ]
}
