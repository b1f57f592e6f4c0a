//! Decides what a store needs as a whole.

use trueup_contract::{Change, Condition, Difference, Occasion, Plan, Situation, Tags, audit, tags};

use super::context::{Context, Findings, MARKER_READ, defer};
use super::spec::attributes;
use super::{Action, Memory, SecretStore, marker_name, removal, secret};
use crate::secrets::secret_name;

pub fn presence(situation: Situation<'_, SecretStore>) -> Plan<Memory, Action> {
    let store = &situation.spec.name;
    let names =
        situation.spec.secrets.keys().map(|path| secret_name(store, path)).chain([marker_name(store)]);
    Plan { topics: names.map(|name| audit::topic(&name)).collect(), ..contents(situation) }
}

fn contents(situation: Situation<'_, SecretStore>) -> Plan<Memory, Action> {
    let (context, mut memory) = (Context::of(&situation), situation.memory.clone());
    let Context { spec, store, .. } = &context;
    if *store != spec.name {
        return Plan::new(memory, Condition::Ready).stopping_at(Difference::new("Name", store, &spec.name));
    }
    if looks_gone(&context, &memory) {
        let subject = &context.subject;
        if subject.is_settling(memory.marker_created_at)
            || memory.slots.values().any(|slot| slot.is_ahead_of(subject, None))
        {
            return Plan::new(memory, Condition::working(format!("secret store {store} is not visible")));
        }
        let why = format!("secret store {store} has neither its marker nor any of its secrets");
        return Plan::new(memory, Condition::Missing(why));
    }
    if let Some(refusal) = occupied_marker(&context) {
        let condition = if memory.marked { Condition::Ready } else { Condition::Absent };
        return Plan::new(memory, condition).with_changes([refusal]);
    }
    memory.name = Some(store.clone());
    memory.kms_key_id = spec.kms_key_id.clone().or(memory.kms_key_id);
    forget_earlier_updates(&context, &mut memory);

    let mut findings = Findings::default();
    for path in memory.paths(&context.subject, spec) {
        let slot = memory.slots.entry(path.clone()).or_default();
        match spec.secrets.get(&path) {
            Some(keys) => secret::plan(&context, &path, keys, slot, &mut findings),
            None => removal::of_dropped_path(&context, &path, slot, &mut findings),
        }
    }
    plan_marker(&context, &mut memory, &mut findings);

    let arn = |path| {
        Some(
            context
                .observed
                .secrets
                .get(path)
                .filter(|live| memory.holds(&context.subject, path, live))?
                .arn
                .clone(),
        )
    };
    let arns: Option<Vec<_>> = spec.secrets.keys().map(|path| Some((path.as_str(), arn(path)?))).collect();
    let attributes = arns.filter(|_| memory.marked).map(|arns| attributes(store, arns.into_iter()));
    let condition = match findings.waiting_on {
        Some(what) => Condition::working(what),
        None if !memory.marked => Condition::Absent,
        None if !findings.unreadable.is_empty() => Condition::Degraded(findings.unreadable.join(" | ")),
        None if findings.lost.is_empty() => Condition::Ready,
        None => Condition::Degraded(format!("generated values are lost: {}", findings.lost.join(", "))),
    };
    Plan {
        cloud_id: Some(store.clone()),
        attributes,
        check_cost: vec![MARKER_READ],
        ..Plan::new(memory, condition)
    }
    .with_changes(findings.changes)
}

/// While any secret can be restored the store is not missing, since recreating it would delete them.
fn looks_gone(context: &Context<'_>, memory: &Memory) -> bool {
    let Context { subject, observed, .. } = context;
    let is_dropped = |path: &str| {
        !context.spec.secrets.contains_key(path) && memory.slots.get(path).is_some_and(|slot| slot.removed)
    };
    // A repair that was planned just before the store was purged does not bring that store back.
    let is_fresh = |path: &str, live| memory.slots.get(path).is_some_and(|slot| slot.is_fresh(live));
    let counts = |(path, live): (&String, _)| {
        !is_dropped(path) && !is_fresh(path, live) && (subject.adopting || memory.holds(subject, path, live))
    };
    // Somebody may have built another store under the name since.
    let is_anothers = |tags: &Tags| {
        !subject.adopting && tags.contains_key(tags::INCARNATION) && !subject.identity.owns(tags)
    };
    (memory.marked || subject.adopted.is_some())
        && observed.marker.as_ref().is_none_or(is_anothers)
        && !observed.secrets.iter().any(counts)
}

fn occupied_marker(context: &Context<'_>) -> Option<Change<Action>> {
    let Context { subject, store, .. } = context;
    let tags = context.observed.marker.as_ref()?;
    let is_ours = subject.identity.owns(tags) || subject.adopting || context.marked;
    subject.other_installation(tags).or_else(|| {
        (!is_ours).then(|| {
            Difference::new("Name", "taken", store).refused(format!(
                "secret store {store} already exists ({}); choose another Name, or take it over with `Adopt: {store}`",
                tags::describe_owner(tags)
            ))
        })
    })
}

/// Only the latest update can be rolled back, so what earlier ones took out is not kept track of.
/// The exception is what we created in an adopted store: restored, it would pass for adopted.
fn forget_earlier_updates(context: &Context<'_>, memory: &mut Memory) {
    let Some(previous) = context.previous.filter(|_| context.occasion == Occasion::Deploy) else { return };
    memory.slots.retain(|path, slot| {
        let declarations = [previous, context.spec].map(|spec| spec.secrets.get(path));
        slot.prune_shelf(declarations);
        slot.is_watched(&context.subject) || slot.created || declarations.iter().any(Option::is_some)
    });
}

fn plan_marker(context: &Context<'_>, memory: &mut Memory, findings: &mut Findings) {
    let (store, name) = (&context.store, marker_name(&context.store));
    if let Some(tags) = &context.observed.marker {
        (memory.marked, memory.marker_created_at) = (true, None);
        let retag = |edit| Action::TagMarker { store: store.clone(), edit };
        return findings.changes.extend(context.tag_changes(store, tags).into_changes("Tags", retag));
    }
    // Whoever creates the marker owns the name, so no secret is touched until it is known to be us.
    if !memory.marked {
        findings.changes.iter_mut().for_each(defer);
    }
    if context.subject.is_settling(memory.marker_created_at) {
        findings.waiting_on = Some(format!("parameter {name} is not visible yet"));
    } else {
        let create =
            Action::CreateMarker { store: store.clone(), tags: context.wanted_tags(store, &Tags::new()) };
        findings.changes.insert(0, Difference::new("Marker", "absent", name).harmless(create));
    }
}
