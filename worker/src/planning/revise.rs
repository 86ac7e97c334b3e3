//! A follow-up: a stored plan, a change to its conditions or items, and the least change to the
//! plan that is valid again.

use chrono::NaiveDate;
use waypost_shared::{
    Won,
    plan::{FollowUp, Plan, PlanReply, PlanRun, RefusalCode, Revision},
    text::won,
};

use super::{
    compose::{Brief, Original},
    extract::{Amendment, Verdict, read_follow_up},
    pipeline::Pipeline,
    reader::{check_year, checked},
    recorder::{BUILTIN, Recorder, Stage},
    request,
    support::numbered_plan,
    wording::{Phrase, Voice, changes},
};
use crate::{
    catalog::sale::Moment,
    platform::{Code, Error, Result},
};

/// "Cheaper" first looks for a plan at this percentage of the price, and then for any less.
const WORTHWHILE_PERCENT: Won = 88;

pub struct Reviser<'a> {
    pub pipeline: &'a Pipeline,
    pub run: &'a PlanRun,
    pub follow_up: &'a FollowUp,
    pub now: Moment,
}

impl Reviser<'_> {
    /// One plan, or a refusal.
    pub async fn revise(&self, recorder: &mut Recorder<'_>) -> Result<PlanReply> {
        recorder.begin(Stage::Extract, BUILTIN);
        let earlier = &self.run.reply;
        // A run that was refused can be followed up too, and then gets its three plans.
        let plan = match self.follow_up.plan {
            1 if earlier.plans.is_empty() => None,
            number => Some(numbered_plan(self.run, number)?),
        };
        let (mut reply, amendment) = self.read(plan, self.now.date()).await?;
        if reply.refusal.is_some() {
            return Ok(reply);
        }

        let Some(plan) = plan else {
            let brief = Brief::Three {
                drafted: Vec::new(),
            };
            self.pipeline
                .fulfil(&mut reply, &brief, self.now, recorder)
                .await?;
            return Ok(reply);
        };
        let original = Original {
            plan: plan.clone(),
            trip: self.pipeline.shelf.trip(&earlier.conditions).await?,
            dropped: amendment.items(Verdict::Drop),
        };
        let mut reply = if amendment.is_cheaper {
            self.cheaper(reply, original, recorder).await?
        } else {
            self.within(reply, original, None, recorder).await?
        };

        let voice = Voice(reply.language);
        if let Some(revised) = reply.plans.first_mut() {
            let sights = revised
                .title
                .split_once(':')
                .map_or("", |(_, sights)| sights);
            let heading = voice.say(Phrase::Revised, &[]);
            revised.title = format!("{heading}:{sights}").trim_end_matches(':').into();
            reply.revision = Some(Revision {
                run: earlier.id,
                plan: self.follow_up.plan,
                changes: changes(
                    (plan, &earlier.conditions),
                    (revised, &reply.conditions),
                    voice,
                ),
            });
        }
        Ok(reply)
    }

    async fn read(&self, plan: Option<&Plan>, today: NaiveDate) -> Result<(PlanReply, Amendment)> {
        check_year(today)?;
        let earlier = self.run.reply.clone();
        let plan = plan.cloned().unwrap_or_default();
        let by_id = self.verdicts_by_id(&plan)?;
        let text = &self.follow_up.text;

        let head = request::head(text);
        let region = earlier.conditions.region.as_deref();
        let known = self.pipeline.reader.known(&head, region).await?;
        let reading = move || {
            (
                read_follow_up(&head, today, &known, &earlier, &plan, by_id),
                known,
            )
        };
        let ((reading, amendment), known) = tokio::task::spawn_blocking(reading).await?;

        // Ids alone are a follow-up too, so blank text is not refused as an empty request.
        let text = if text.trim().is_empty() { "." } else { text };
        let mut reply = checked(text, reading, today, &known.regions());
        let voice = Voice(reply.language);
        if let Some(words) = &amendment.unclear_item {
            reply.refusal = Some(voice.refuse(RefusalCode::WhichItem, &[words], []));
        } else if amendment.is_empty && reply.refusal.is_none() {
            let example = voice.say(Phrase::ExampleChange, &[]);
            reply.refusal = Some(voice.refuse(RefusalCode::NotAChange, &[], [example]));
        }
        Ok((reply, amendment))
    }

    fn verdicts_by_id(&self, plan: &Plan) -> Result<Vec<(String, Verdict)>> {
        let follow_up = self.follow_up;
        let lists = [
            (&follow_up.swap, Verdict::Swap),
            (&follow_up.pin, Verdict::Pin),
            (&follow_up.drop, Verdict::Drop),
        ];
        let mut verdicts: Vec<(String, Verdict)> = Vec::new();
        for (ids, verdict) in lists {
            for id in ids {
                let mut items = plan.items();
                let Some(item) = items.find(|it| it.product_id == *id || it.sku_id == *id) else {
                    let why = format!("plan {} has no product or SKU {id:?}", follow_up.plan);
                    return Err(Error::new(Code::UnknownProduct, why));
                };
                let is_opposed = |(other, said): &(String, Verdict)| {
                    *other == item.product_id && *said != verdict
                };
                if verdicts.iter().any(is_opposed) {
                    return Err(Error::invalid(
                        "id",
                        format!("{id:?} is in more than one of swap, pin and drop"),
                    ));
                }
                verdicts.push((item.product_id.clone(), verdict));
            }
        }
        Ok(verdicts)
    }

    async fn within(
        &self,
        mut reply: PlanReply,
        original: Original,
        ceiling: Option<Won>,
        recorder: &mut Recorder<'_>,
    ) -> Result<PlanReply> {
        let original = Box::new(original);
        let brief = Brief::Revision { original, ceiling };
        self.pipeline
            .fulfil(&mut reply, &brief, self.now, recorder)
            .await?;
        Ok(reply)
    }

    /// The other changes come first, so that "one more, but cheaper" is cheaper than one more.
    async fn cheaper(
        &self,
        reply: PlanReply,
        original: Original,
        recorder: &mut Recorder<'_>,
    ) -> Result<PlanReply> {
        let as_asked = self
            .within(reply.clone(), original.clone(), None, recorder)
            .await?;
        let Some(total) = as_asked.plans.first().map(|plan| plan.total) else {
            return Ok(as_asked);
        };
        let was = original.plan.total;
        let has_swaps = reply.conditions.avoided != original.trip.conditions.avoided;
        if has_swaps && total < was {
            return Ok(as_asked);
        }

        let most = if has_swaps { was } else { total };
        for ceiling in [most * WORTHWHILE_PERCENT / 100, most - 1] {
            let revised = self.within(reply.clone(), original.clone(), Some(ceiling), recorder);
            let revised = revised.await?;
            if !revised.plans.is_empty() {
                return Ok(revised);
            }
        }
        let refusal = Voice(reply.language).refuse(RefusalCode::NoCheaper, &[&won(most)], []);
        Ok(PlanReply {
            refusal: Some(refusal),
            ..reply
        })
    }
}
