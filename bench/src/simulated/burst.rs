//! Many stacks deployed in the same instant.

use std::time::Duration;

use anyhow::{Error, Result};

use super::estate::{AS_ON_AWS, Estate, FORMS};
use crate::report::{Table, time};

const CLUSTERS: u64 = 100;
/// `RunJobFlow` allows a burst of ten, and then one every two seconds.
const SOONEST: Duration = Duration::from_secs((CLUSTERS - 10) * 2);

pub fn run() -> Result<()> {
    let mut table = Table::new(
        format!("{CLUSTERS} clusters deployed at once, simulated; the quota allows {}", time(Some(SOONEST))),
        &["Form", "Failed stacks", "Clusters launched", "Last launch", "Times the limit", "Last answer"],
    );
    for (label, form) in FORMS {
        let mut estate = Estate::new(form, AS_ON_AWS);
        let began = estate.now();
        estate.begin_deploys(CLUSTERS.try_into()?, &[]);
        estate.settle().map_err(Error::msg)?;

        let since_start = |at: jiff::Timestamp| at.duration_since(began).unsigned_abs();
        let mut launches = estate.calls_since(began);
        launches.retain(|call| call.name == "RunJobFlow" && call.wrote);
        let last_launch = launches.last().map(|call| since_start(call.at));
        let requests = estate.world().cloudformation.requests.clone();
        let last_answer = requests.into_iter().filter_map(|sent| Some(since_start(sent.answer?.0))).max();
        table.row(&[
            &label,
            &estate.failed_stacks(),
            &launches.len(),
            &time(last_launch),
            &format!("{:.2}", last_launch.unwrap_or_default().div_duration_f64(SOONEST)),
            &time(last_answer),
        ]);
    }
    table.print();
    Ok(())
}
