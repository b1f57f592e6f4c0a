//! Which events concern which resource.

use serde_json::{Map, Value};
use trueup_contract::properties::parse_duration;
use trueup_contract::text::{shorten, suggest};
use trueup_contract::{Amount, Route, ScaleRequest, SignalBody, cluster_topic};

use super::pool::MAX_UNITS;
use super::{LiveCluster, reconfiguration};

const REQUEST_MEMBERS: [&str; 9] =
    ["cluster", "target", "capacity", "adjust", "for", "reason", "holder", "force", "release"];
/// The holder of every size that was set by hand.
pub const MANUAL: &str = "manual";
const MAX_NAME_BYTES: usize = 256;
const MAX_REASON_BYTES: usize = 200;
/// As long as an event's id, which names a hold that has no holder.
const MAX_HOLDER_BYTES: usize = 128;
const LONGEST_HOLD_DAYS: i64 = 366;

/// The events about a cluster that a plan can ask for, so that the rest costs no EMR call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterEvent {
    /// Sent again before and after every step that the cluster runs.
    Up,
    /// EMR documents no such event, so nothing may wait for it.
    Leaving,
    Ended,
    Resized,
}

impl ClusterEvent {
    /// The topics for a living cluster. Under managed scaling, resizes are constant and not ours.
    pub fn of_interest(cluster: &LiveCluster, is_managed: bool) -> impl Iterator<Item = String> {
        let awaited = if cluster.is_up() { (!is_managed).then_some(Self::Resized) } else { Some(Self::Up) };
        [Self::Leaving, Self::Ended].into_iter().chain(awaited).map(|event| event.topic(&cluster.id))
    }

    pub fn hint(self) -> &'static str {
        match self {
            Self::Up => "the cluster is up",
            Self::Leaving => "the cluster is terminating",
            Self::Ended => "the cluster has ended",
            Self::Resized => "a group or fleet has changed",
        }
    }

    pub fn topic(self, cluster_id: &str) -> String {
        let subject = match self {
            Self::Up => "up",
            Self::Leaving => "leaving",
            Self::Ended => "ended",
            Self::Resized => "pools",
        };
        format!("emr/{cluster_id}/{subject}")
    }
}

pub fn alarm_topic(name: &str) -> String {
    format!("alarm/{name}")
}

pub fn target_topic(cluster: &str, target: &str) -> String {
    format!("{}/{}", cluster_topic(cluster), target.to_lowercase())
}

/// Says where an EventBridge event goes: nowhere if it is of no interest, or why it is malformed.
pub fn route(source: &str, detail_type: &str, detail: &Value) -> Result<Option<Route>, String> {
    match (source, detail_type) {
        (_, "Scale Request") => {
            let request = scale_request(detail)?;
            let topic = target_topic(&request.cluster, &request.target);
            let fallback_topic = Some(cluster_topic(&request.cluster));
            Ok(Some(Route { topic, fallback_topic, body: SignalBody::Scale(request) }))
        }
        ("aws.cloudwatch", "CloudWatch Alarm State Change") => {
            let name = name(detail, "alarmName")?;
            let state = detail["state"]["value"].as_str().ok_or("the event has no state.value")?;
            let body = SignalBody::Alarm { name: name.to_owned(), firing: state == "ALARM" };
            Ok(Some(Route { topic: alarm_topic(name), fallback_topic: None, body }))
        }
        ("aws.emr", _) => {
            let Some(event) = event(detail_type, detail) else { return Ok(None) };
            let topic = event.topic(name(detail, "clusterId")?);
            let outcome = reconfiguration::hint(detail).filter(|_| event == ClusterEvent::Resized);
            let body = SignalBody::Hint(outcome.unwrap_or_else(|| event.hint().to_owned()));
            Ok(Some(Route { topic, fallback_topic: None, body }))
        }
        _ => Ok(None),
    }
}

fn event(detail_type: &str, detail: &Value) -> Option<ClusterEvent> {
    match (detail_type, detail["state"].as_str().unwrap_or_default()) {
        ("EMR Cluster State Change", "RUNNING" | "WAITING") => Some(ClusterEvent::Up),
        ("EMR Cluster State Change", "TERMINATING") => Some(ClusterEvent::Leaving),
        ("EMR Cluster State Change", "TERMINATED" | "TERMINATED_WITH_ERRORS") => Some(ClusterEvent::Ended),
        (_, "PROVISIONING" | "BOOTSTRAPPING" | "TERMINATING" | "TERMINATED") => None,
        (
            "EMR Instance Group State Change"
            | "EMR Instance Fleet State Change"
            | "EMR Instance Group Resize"
            | "EMR Instance Fleet Resize"
            | "EMR Instance Group Provisioning"
            | "EMR Instance Fleet Provisioning"
            | "EMR Instance Group Status Notification"
            | "EMR Instance Fleet Status Notification"
            | "EMR Instance Fleet Update"
            | "EMR Configuration Error"
            | "EMR Auto Scaling Policy State Change",
            _,
        ) => Some(ClusterEvent::Resized),
        _ => None,
    }
}

fn name<'a>(detail: &'a Value, member: &str) -> Result<&'a str, String> {
    let text = detail[member].as_str().filter(|text| (1..=MAX_NAME_BYTES).contains(&text.len()));
    text.ok_or_else(|| format!("{member} must be text of 1 to {MAX_NAME_BYTES} bytes"))
}

fn scale_request(detail: &Value) -> Result<ScaleRequest, String> {
    let members = detail.as_object().ok_or("the detail must be a JSON object")?;
    if let Some(stray) = members.keys().find(|member| !REQUEST_MEMBERS.contains(&member.as_str())) {
        let advice = suggest(stray, &REQUEST_MEMBERS);
        return Err(format!("{} is not part of a scale request; {advice}", shorten(stray, 60)));
    }
    let (cluster, target) = (name(detail, "cluster")?.to_owned(), name(detail, "target")?.to_owned());
    let reason = scalar(members, "reason").map(|reason| shorten(&reason, MAX_REASON_BYTES));
    let request =
        ScaleRequest { cluster, target, reason, holder: holder(members)?, ..ScaleRequest::default() };
    match scalar(members, "release").filter(|release| release != "false") {
        Some(release) => check_release(&release, &request, members).map(|()| request),
        None => with_amount(request, members),
    }
}

fn holder(members: &Map<String, Value>) -> Result<Option<String>, String> {
    let Some(holder) = scalar(members, "holder") else { return Ok(None) };
    let is_name = !members["holder"].is_object() && !members["holder"].is_array();
    if is_name && (1..=MAX_HOLDER_BYTES).contains(&holder.len()) && !holder.contains(char::is_control) {
        Ok(Some(holder))
    } else {
        Err(format!("holder must be one line of text, of 1 to {MAX_HOLDER_BYTES} bytes"))
    }
}

/// A sender that has left out its name must not end the holds of all the others.
fn check_release(release: &str, request: &ScaleRequest, members: &Map<String, Value>) -> Result<(), String> {
    let is_given = |member: &&str| scalar(members, member).is_some_and(|value| value != "false");
    if let Some(stray) = ["capacity", "adjust", "for", "force"].into_iter().find(is_given) {
        return Err(format!("release ends a hold, so it takes no {stray}"));
    }
    match (release, &request.holder) {
        ("true", Some(_)) | ("all", None) => Ok(()),
        _ => Err("release must be true with a holder, or \"all\" without one".to_owned()),
    }
}

fn with_amount(request: ScaleRequest, members: &Map<String, Value>) -> Result<ScaleRequest, String> {
    let amount = match (scalar(members, "capacity"), scalar(members, "adjust")) {
        (Some(capacity), None) => whole(&capacity)
            .and_then(|capacity| u32::try_from(capacity).ok())
            .filter(|_| !capacity.starts_with('+'))
            .map(Amount::Exactly)
            .ok_or_else(|| {
                format!("capacity must be a whole number from 0 to {MAX_UNITS}; adjust takes steps")
            })?,
        (None, Some(step)) => parse_step(&step).map_err(|why| format!("adjust {why}"))?,
        _ => return Err("give either capacity or adjust".to_owned()),
    };
    let lasts = scalar(members, "for").map(|text| parse_duration(&text).map_err(|why| format!("for {why}")));
    let lasts = lasts.transpose()?;
    if lasts.is_some_and(|lasts| !(1..=LONGEST_HOLD_DAYS * 86_400).contains(&lasts.as_secs())) {
        return Err(format!("for must be between 1s and {LONGEST_HOLD_DAYS}d"));
    }
    let force = scalar(members, "force").map_or(Ok(false), |force| force.parse());
    let force = force.map_err(|_| "force must be true or false")?;
    if force && (lasts.is_none() || !matches!(amount, Amount::Exactly(_))) {
        return Err("force holds one size for a while, so it needs capacity and for".to_owned());
    }
    match request.holder.as_deref() {
        Some(_) if lasts.is_none() => Err("holder names a hold, so it needs for".to_owned()),
        Some(MANUAL) => Err(format!("the holder {MANUAL} stands for sizes set by hand; choose another name")),
        _ => Ok(ScaleRequest { amount: Some(amount), lasts, force, ..request }),
    }
}

fn scalar(members: &Map<String, Value>, name: &str) -> Option<String> {
    let value = members.get(name).filter(|value| !value.is_null())?;
    Some(value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned()))
}

fn whole(text: &str) -> Option<i32> {
    let number: i32 = text.strip_suffix(".0").unwrap_or(text).parse().ok()?;
    (number.unsigned_abs() <= MAX_UNITS).then_some(number)
}

/// Reads `2`, `-2` or `+50%`.
pub fn parse_step(text: &str) -> Result<Amount, String> {
    let step = |digits: &str| whole(digits.trim()).filter(|step| *step != 0);
    match text.trim().strip_suffix('%') {
        Some(percent) => step(percent).map(Amount::ByPercent),
        None => step(text).map(Amount::By),
    }
    .ok_or_else(|| "must be a whole step other than zero, such as 2, -2 or +50%".to_owned())
}
