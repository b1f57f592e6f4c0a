//! What the planners' tests share.

use jiff::Timestamp;
use serde_json::Value;
use trueup_contract::{
    Bounds, Change, Declaration, Difference, Identity, Impact, Kind, Occasion, Plan, Remedy, Signal,
    Situation, Subject, Tags,
};

/// The spec of valid properties, or every problem with them as one line.
pub fn read<K: Kind>(properties: Value) -> Result<K::Spec, String> {
    let declaration = Declaration::read::<K>(&properties, &Tags::new(), &Bounds::unlimited());
    Ok(serde_json::from_value(declaration.map_err(|problems| problems.to_string())?.spec).unwrap())
}

/// The differences that the changes stand for, as users see them.
pub fn shown<A>(changes: &[Change<A>]) -> Vec<String> {
    changes.iter().map(|change| change.difference.to_string()).collect()
}

/// The parts of a situation that are the engine's to supply.
pub struct Scene {
    pub identity: Identity,
    pub tags: Tags,
    pub former_tag_keys: Vec<String>,
    pub adopted: Option<String>,
    pub adopting: bool,
    pub is_preview: bool,
    pub search_since: Option<Timestamp>,
    pub service: trueup_contract::Service,
    pub now: Timestamp,
    pub occasion: Occasion,
    pub signals: Vec<Signal>,
}

impl Default for Scene {
    fn default() -> Self {
        Self {
            identity: Identity {
                installation: "trueup".into(),
                stack_name: "data".into(),
                logical_id: "Main".into(),
                incarnation: "0123456789abcdef".into(),
            },
            tags: Tags::new(),
            former_tag_keys: Vec::new(),
            adopted: None,
            adopting: false,
            is_preview: false,
            search_since: None,
            service: Default::default(),
            now: "2027-01-04T12:00:00Z".parse().unwrap(),
            occasion: Occasion::Deploy,
            signals: Vec::new(),
        }
    }
}

impl Scene {
    pub fn subject(&self) -> Subject<'_> {
        Subject {
            identity: &self.identity,
            tags: &self.tags,
            former_tag_keys: &self.former_tag_keys,
            edited_tag_keys: &[],
            adopted: self.adopted.as_deref(),
            adopting: self.adopting,
            is_preview: self.is_preview,
            aliases: &[],
            search_since: self.search_since,
            wait_for: trueup_contract::WaitFor::Ready,
            service: self.service,
            now: self.now,
        }
    }

    pub fn situation<'a, K: Kind>(
        &'a self,
        spec: &'a K::Spec,
        memory: K::Memory,
        observed: K::Observed,
    ) -> Situation<'a, K> {
        let (subject, occasion) = (self.subject(), self.occasion);
        Situation { subject, occasion, spec, previous: None, memory, observed, signals: &self.signals }
    }
}

/// A plan's condition, then each change as what is done about which difference.
pub fn outline<M, A>(plan: &Plan<M, A>) -> Vec<String> {
    let condition = format!("{:?}", plan.condition).chars().take_while(char::is_ascii_alphabetic).collect();
    let changes = plan.changes.iter().map(|change| {
        let verb = match change.remedy {
            Remedy::Act(_) if change.impact == Impact::Harmless => "do",
            Remedy::Act(_) => "disrupt",
            Remedy::Later => "later",
            Remedy::Replace => "replace",
            Remedy::Refuse(_) => "refuse",
            Remedy::Report(_) => "report",
        };
        let Difference { field, live, declared } = &change.difference;
        format!("{verb} {field}: {live} -> {declared}")
    });
    [condition].into_iter().chain(changes).collect()
}

/// A name, what sets the row apart from its table's starting point, and the plan's [`outline`].
pub type Row<Case> = (&'static str, fn(&mut Case), &'static [&'static str]);

/// Fails with every row whose plan is not the expected one.
pub fn check_rows<Case>(start: impl Fn() -> Case, plan: fn(&mut Case) -> Vec<String>, rows: &[Row<Case>]) {
    let mut wrong = Vec::new();
    for (name, arrange, expected) in rows {
        let mut case = start();
        arrange(&mut case);
        let planned = plan(&mut case);
        if planned != *expected {
            wrong.push(format!("{name}:\n  expected {expected:?}\n  planned  {planned:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
