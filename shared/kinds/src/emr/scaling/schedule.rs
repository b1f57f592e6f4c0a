//! Windows of time that recur.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use trueup_contract::properties::{Field, Shape, TextRule, seconds};

use super::rule::units;
use crate::emr::{earliest, is_default};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Schedule {
    #[serde(default, skip_serializing_if = "is_default")]
    name: Option<String>,
    start: String,
    #[serde(with = "seconds")]
    duration: SignedDuration,
    time_zone: String,
    pub capacity: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    pub is_open: bool,
    /// When it may next open or close.
    pub edge: Option<Timestamp>,
}

impl Schedule {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.start)
    }

    /// A window opens by the wall clock and lasts in real time.
    pub fn window(&self, now: Timestamp) -> Window {
        let (Ok(cron), Ok(zone)) = (cron(&self.start), zone(&self.time_zone)) else {
            return Window::default();
        };
        match start_after(&cron, &zone, now - self.duration) {
            Some(start) if start <= now => {
                // A later start may overlap this window and prolong it; its end shows that.
                Window { is_open: true, edge: Some(start + self.duration) }
            }
            start => Window { is_open: false, edge: start },
        }
    }
}

/// The open schedule with the most capacity, and the next edge of any.
pub fn highest_open(schedules: &[Schedule], now: Timestamp) -> (Option<&Schedule>, Option<Timestamp>) {
    let windows: Vec<_> = schedules.iter().map(|schedule| (schedule, schedule.window(now))).collect();
    let open = windows.iter().filter(|(_, window)| window.is_open).map(|(schedule, _)| *schedule);
    (open.max_by_key(|schedule| schedule.capacity), earliest(windows.iter().map(|(_, window)| window.edge)))
}

pub fn fields() -> Vec<Field> {
    vec![
        Field::new("Name", Shape::text(1, 64)).about("Shown as the reason for the capacity."),
        Field::new("Start", Shape::Text(TextRule::checked(1, 256, check_cron)))
            .required()
            .about("When the window opens, in five-field cron."),
        Field::new("Duration", Shape::duration(1, 366 * 86_400)).required().about("How long it stays open."),
        Field::new("TimeZone", Shape::Text(TextRule::checked(1, 64, |name| zone(name).map(drop))))
            .default("UTC")
            .about("The IANA time zone of Start."),
        Field::new("Capacity", units()).required().about("The least capacity while it is open."),
    ]
}

fn start_after(cron: &Cron, zone: &TimeZone, time: Timestamp) -> Option<Timestamp> {
    let whole_second = Timestamp::from_second(time.as_second()).ok()?;
    let start = cron.find_next_occurrence(&whole_second.to_zoned_datetime(zone.clone()), false).ok()?;
    Some(start.timestamp())
}

fn cron(text: &str) -> Result<Cron, String> {
    const FORM: &str = "write minute, hour, day, month and weekday, such as \"0 1 * * MON-FRI\"";
    let fields = text.split_whitespace().count();
    if fields != 5 {
        return Err(format!("is not five-field cron, as it has {fields}; {FORM}"));
    }
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(text).map_err(|error| format!("is not valid cron ({error}); {FORM}"))
}

fn check_cron(text: &str) -> Result<(), String> {
    let first = start_after(&cron(text)?, &TimeZone::UTC, Timestamp::UNIX_EPOCH);
    first.map(drop).ok_or_else(|| "never comes; check its day and month".to_owned())
}

fn zone(name: &str) -> Result<TimeZone, String> {
    let known = TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
    known.ok_or_else(|| format!("{name} is not a time zone; use an IANA name such as Europe/Berlin"))
}
