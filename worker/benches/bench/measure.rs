//! Clocks, percentiles, and what Linux says of a process.

use std::time::{Duration, Instant};

/// The unit of processor time in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// The rate of `count` things that together `took` so long.
pub fn per_second(count: usize, took: Duration) -> f64 {
    count as f64 / took.as_secs_f64()
}

/// `share` is 0.5 for the median. With no samples, the result is not a number.
pub fn percentile_ms(samples: &[Duration], share: f64) -> f64 {
    if samples.is_empty() {
        return f64::NAN;
    }
    let mut sorted = samples.to_vec();
    sorted.sort_unstable();
    let place = (sorted.len() - 1) as f64 * share;
    sorted[place as usize].as_secs_f64() * 1000.0
}

/// Returns when the condition was first seen to hold. It polls at a steady pace and has no
/// deadline, where the rig's `until` backs off and gives up.
pub async fn watch(every: Duration, mut condition: impl AsyncFnMut() -> bool) -> Instant {
    while !condition().await {
        tokio::time::sleep(every).await;
    }
    Instant::now()
}

/// What a process has in memory now.
pub fn resident_megabytes(pid: u32) -> f64 {
    status_megabytes(pid, "VmRSS:")
}

/// The most that a process has had in memory.
pub fn peak_megabytes(pid: u32) -> f64 {
    status_megabytes(pid, "VmHWM:")
}

/// Has the kernel count the peak again from what is resident now.
pub fn reset_peak(pid: u32) {
    const RESET_PEAK: &str = "5";
    std::fs::write(format!("/proc/{pid}/clear_refs"), RESET_PEAK).unwrap();
}

/// 0 once the process has ended.
fn status_megabytes(pid: u32, label: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let Some(amount) = status.lines().find_map(|line| line.strip_prefix(label)) else {
        return 0.0;
    };
    let kilobytes: f64 = amount.trim_end_matches("kB").trim().parse().unwrap();
    kilobytes / 1024.0
}

/// In user and kernel mode together.
pub fn processor_time(pid: u32) -> Duration {
    // Counted from after the program's name, which may itself have spaces.
    const USER_FIELD: usize = 11;
    const KERNEL_FIELD: usize = 12;

    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let (_, after_name) = stat.rsplit_once(") ").unwrap();
    let fields: Vec<_> = after_name.split(' ').collect();
    let ticks = |field: usize| fields[field].parse::<u32>().unwrap();
    TICK * (ticks(USER_FIELD) + ticks(KERNEL_FIELD))
}
