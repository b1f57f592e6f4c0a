//! Decides every slot's size, and plans the resizes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use trueup_contract::properties::Problems;
use trueup_contract::text::suggest;
use trueup_contract::{Capacity, Difference, Occasion, Plan, Signal, SignalBody, SignalOutcome};

use super::fallback::{Split, Supply};
use super::level::{Inputs, Request};
use super::resize::{Circumstances, Goal, Told};
use super::slot::{Lever, Owner, Slot, Target, resolve};
use super::{Rule, Steering, TargetMemory, rule};
use crate::emr::pool::Market;
use crate::emr::route::{alarm_topic, cluster_topic, target_topic};
use crate::emr::{Action, LivePool, Observed, Role, Units, earliest};

/// An alarm usually names the cluster's id, so its stack creates it after the cluster.
const ALARM_GRACE: SignedDuration = SignedDuration::from_mins(15);
const ALARM_RETRY: SignedDuration = SignedDuration::from_mins(1);

/// Everything that sizes may depend on, besides memory.
pub struct Course<'a> {
    pub rules: &'a [Rule],
    pub slots: &'a [Slot<'a>],
    pub observed: &'a Observed,
    /// The fewest core nodes.
    pub replication: u32,
    pub signals: &'a [Signal],
    pub occasion: Occasion,
    pub now: Timestamp,
}

/// A slot's size, and what status says about it.
struct Aim {
    size: Units,
    reason: String,
    steered: Option<Steered>,
    is_stand_in: bool,
}

struct Steered {
    name: String,
    target: u32,
    market: Market,
    /// The stand-in's position, and the On-Demand capacity that it has anyway.
    stand_in: Option<(usize, u32)>,
    spot_patience: Option<SignedDuration>,
    shortfall: Option<String>,
}

/// Adds capacity, resizes, outcomes, claims and topics to a plan, and gives each slot's size by field.
pub fn steer<M>(
    course: &Course<'_>,
    steering: &mut Steering,
    plan: &mut Plan<M, Action>,
) -> BTreeMap<String, Units> {
    let mut problems = Problems::default();
    let targets = resolve(course.rules, course.slots, course.replication, &mut problems);
    plan.changes.extend(problems.0.iter().map(|problem| {
        Difference::new(&problem.path, "cannot be followed", "as declared").refused(problem.to_string())
    }));
    if course.is_up() {
        steering.up_since.get_or_insert(course.now);
    }
    for pool in course.slots.iter().filter_map(|slot| slot.live) {
        steering
            .told
            .entry(pool.id.clone())
            .or_insert_with(|| Told::first_sight(pool))
            .catch_up(pool, course.now);
    }

    let mut aims: Vec<Option<Aim>> = course.slots.iter().map(declared_aim).collect();
    let mut requests = course.sort_requests(&targets, &problems, &mut plan.outcomes);
    let mut memories = BTreeMap::new();
    for target in &targets {
        let requests = requests.remove(&target.slot).unwrap_or_default();
        let memory = course.follow(target, &requests, steering, &mut aims, plan);
        memories.insert(course.slots[target.slot].field.clone(), memory);
    }
    // An entry that cannot be followed for now keeps its level; one that was removed does not.
    if problems.0.is_empty() {
        let dropped = std::mem::take(&mut steering.targets);
        steering.former_levels.extend(dropped.into_iter().map(|(field, memory)| (field, memory.level)));
    }
    steering.targets.extend(memories);

    for (slot, aim) in course.slots.iter().zip(&aims) {
        course.enforce(slot, aim.as_ref(), &aims, steering, plan);
    }
    course.listen(&targets, steering, plan);
    let sizes = course.slots.iter().zip(aims);
    sizes.map(|(slot, aim)| (slot.field.clone(), aim.map_or(slot.base, |aim| aim.size))).collect()
}

fn declared_aim(slot: &Slot<'_>) -> Option<Aim> {
    let reason = "the declared count".to_owned();
    (slot.owner == Owner::Declaration).then_some(Aim {
        size: slot.base,
        reason,
        steered: None,
        is_stand_in: false,
    })
}

impl<'a> Course<'a> {
    fn is_up(&self) -> bool {
        self.observed.cluster.as_ref().is_some_and(|cluster| cluster.is_up())
    }

    /// Hands each request to its target's slot, and rejects those that have none.
    fn sort_requests(
        &self,
        targets: &[Target<'_>],
        problems: &Problems,
        outcomes: &mut Vec<SignalOutcome>,
    ) -> BTreeMap<usize, Vec<Request<'a>>> {
        let names = || {
            targets.iter().flat_map(|target| self.names(target).into_iter().map(|name| (name, target.slot)))
        };
        let mut requests = BTreeMap::<_, Vec<_>>::new();
        for signal in self.signals {
            let SignalBody::Scale(body) = &signal.body else { continue };
            let exact = names().find(|(name, _)| *name == body.target);
            match exact.or_else(|| names().find(|(name, _)| name.eq_ignore_ascii_case(&body.target))) {
                Some((_, slot)) => {
                    requests.entry(slot).or_default().push(Request {
                        id: &signal.id,
                        sent_at: signal.at,
                        body,
                    });
                }
                None => {
                    let why = self.why_unknown(&body.target, problems);
                    outcomes.push(SignalOutcome { signal_id: signal.id.clone(), result: Err(why) });
                }
            }
        }
        requests
    }

    fn why_unknown(&self, target: &str, problems: &Problems) -> String {
        let declared: Vec<&str> = self.rules.iter().map(|rule| rule.target.as_str()).collect();
        if declared.iter().any(|name| name.eq_ignore_ascii_case(target)) {
            format!("{target} cannot be scaled now: {problems}")
        } else if declared.is_empty() {
            format!("{target} is not declared in Scaling; add an entry for it with Min and Max")
        } else {
            format!("{target} is not declared in Scaling; {}", suggest(target, &declared))
        }
    }

    fn names<'t>(&'t self, target: &'t Target<'_>) -> Vec<&'t str> {
        self.slots[target.slot].names()
    }

    /// A read has the last word on an alarm. An event counts only where there is no read.
    fn firing(&self) -> BTreeSet<&'a str> {
        let mut states = BTreeMap::new();
        for signal in self.signals {
            if let SignalBody::Alarm { name, firing } = &signal.body {
                states.insert(name.as_str(), *firing);
            }
        }
        states.extend(self.observed.alarms.iter().map(|(name, firing)| (name.as_str(), *firing)));
        states.into_iter().filter_map(|(name, firing)| firing.then_some(name)).collect()
    }

    /// Sets the aims of one entry's slots.
    fn follow<M>(
        &self,
        target: &Target<'_>,
        requests: &[Request<'_>],
        steering: &mut Steering,
        aims: &mut [Option<Aim>],
        plan: &mut Plan<M, Action>,
    ) -> TargetMemory {
        let (rule, slot) = (target.rule, &self.slots[target.slot]);
        let is_open_choice =
            slot.owner == Owner::Others && rule.market.is_none() && target.stand_in.is_none();
        let pinned =
            steering.targets.get(&slot.field).and_then(|memory| memory.market).filter(|_| is_open_choice);
        let market = pinned.unwrap_or(target.market);
        let declared = rule.capacity.unwrap_or(slot.base.of(market));
        let mut memory = steering.take_target(&slot.field, rule, declared, self.occasion);
        memory.market = (slot.owner == Owner::Others && slot.is_fleet()).then_some(market);

        let running = slot.live.filter(|_| self.is_up());
        let told = running.and_then(|pool| steering.told.get(&pool.id)).map(|told| told.size);
        let alarms_may_step = told == Some(memory.wanted);
        let inputs = Inputs { requests, firing: &self.firing(), alarms_may_step, now: self.now };
        let decision = memory.level.decide(rule, &inputs);
        plan.outcomes.extend(decision.outcomes);

        let split = match (&rule.spot_fallback, running, told) {
            (Some(fallback), Some(pool), Some(told)) => {
                let supply = Supply { asked: told.spot, running: pool.served().spot };
                memory.fallback.split(fallback, decision.target, rule.max, supply, self.now)
            }
            // HDFS takes its replication from the size at launch, which the time of day must not set.
            _ if slot.role() == Some(Role::Core) && self.observed.cluster.is_none() => {
                Split { spot: rule.bound(declared), ..Split::default() }
            }
            (fallback, ..) => {
                memory.fallback = if fallback.is_some() { memory.fallback } else { Default::default() };
                Split { spot: decision.target, ..Split::default() }
            }
        };
        if let Some(told) =
            running.filter(|_| split.gives_up).and_then(|pool| steering.told.get_mut(&pool.id))
        {
            told.unfinished_since = None;
        }
        plan.wake_at = earliest([plan.wake_at, decision.wake_at, split.wake_at]);

        let mut size = self.base(slot, steering).with(market, split.spot);
        let stand_in = target.stand_in.map(|position| {
            let before = self.on_demand_before(&self.slots[position], &split, steering, &mut memory);
            let on_demand = before.saturating_add(split.on_demand);
            if position == target.slot {
                size.on_demand = on_demand;
            } else {
                let reason =
                    format!("{before} of its own, and {} standing in for {}", split.on_demand, rule.target);
                let size = Units { on_demand, spot: 0 };
                aims[position] = Some(Aim { size, reason, steered: None, is_stand_in: true });
            }
            (position, before)
        });
        let steered = Steered {
            name: rule.target.clone(),
            target: decision.target,
            market,
            stand_in,
            spot_patience: rule.spot_fallback.as_ref().map(|fallback| fallback.after),
            shortfall: split.shortfall,
        };
        let reason = split.note.iter().fold(decision.reason, |reason, note| format!("{reason}; {note}"));
        aims[target.slot] = Some(Aim { size, reason, steered: Some(steered), is_stand_in: false });
        memory.wanted = size;
        memory
    }

    fn base(&self, slot: &Slot<'_>, steering: &Steering) -> Units {
        slot.live.filter(|_| slot.owner == Owner::Others).map_or(slot.base, |pool| steering.current(pool))
    }

    /// A stand-in's own capacity. Where others set it, it is noted before we add to it.
    fn on_demand_before(
        &self,
        slot: &Slot<'_>,
        split: &Split,
        steering: &Steering,
        memory: &mut TargetMemory,
    ) -> u32 {
        let base = self.base(slot, steering).on_demand;
        if slot.owner != Owner::Others {
            return base;
        }
        let before = memory.on_demand_before.unwrap_or(base);
        memory.on_demand_before = (split.note.is_some() || base != before).then_some(before);
        before
    }

    /// Plans one slot's resize, and says how it stands.
    fn enforce<M>(
        &self,
        slot: &Slot<'_>,
        aim: Option<&Aim>,
        aims: &[Option<Aim>],
        steering: &mut Steering,
        plan: &mut Plan<M, Action>,
    ) {
        let (Some(live), Some(cluster)) = (slot.live, &self.observed.cluster) else { return };
        let is_concern = aim.is_some() || slot.owner != Owner::Others;
        if is_concern && live.is_stalled() {
            let running = Difference::new(
                format!("{}.Running", slot.field),
                live.running.total(),
                live.requested.total(),
            );
            plan.changes.push(running.reported(format!(
                "{} is short of capacity: {}",
                slot.label,
                stall(live)
            )));
        }
        let Some(aim) = aim else {
            steering.told.remove(&live.id);
            return;
        };
        let Some(told) = steering.told.get_mut(&live.id) else { return };
        if cluster.is_up() {
            let goal = Goal {
                slot,
                live,
                size: aim.size,
                is_steered: aim.steered.is_some() || aim.is_stand_in,
                spot_patience: aim.steered.as_ref().and_then(|steered| steered.spot_patience),
            };
            let at = Circumstances {
                cluster_id: &cluster.id,
                replication: self.replication,
                occasion: self.occasion,
                now: self.now,
            };
            if let Some((change, held_until)) = told.pursue(&goal, at) {
                plan.changes.push(change);
                plan.wake_at = earliest([plan.wake_at, held_until]);
            }
        }
        if slot.role() != Some(Role::Master) {
            plan.claims.push(claim(&cluster.id, live));
            if aim.steered.is_some() || slot.owner == Owner::Declaration {
                plan.capacity.push(self.capacity(slot, live, aim, aims, steering));
            }
        }
    }

    fn capacity(
        &self,
        slot: &Slot<'_>,
        live: &LivePool,
        aim: &Aim,
        aims: &[Option<Aim>],
        steering: &Steering,
    ) -> Capacity {
        let has_reached = |live: &LivePool, size: Units| match slot.lever {
            Lever::Minimum { .. } => live.requested == size && live.running.covers(size),
            Lever::Pool(..) => live.requested == size && steering.current(live) == size && live.is_filled(),
        };
        let is_fresh = steering.told.get(&live.id).is_some_and(Told::is_fresh);
        let is_lacking = live.state == "RUNNING" && !is_fresh && !live.served().covers(live.requested);
        let mut capacity = Capacity {
            name: slot.label.clone(),
            target: aim.size.total(),
            requested: steering.current(live).total(),
            running: live.running.total(),
            reached: has_reached(live, aim.size),
            reason: aim.reason.clone(),
            shortfall: live.is_stalled().then(|| stall(live)).or_else(|| {
                is_lacking.then(|| "fewer nodes run than were requested, and EMR is not resizing".to_owned())
            }),
        };
        let Some(steered) = &aim.steered else { return capacity };
        capacity.name = steered.name.clone();
        capacity.target = steered.target;
        capacity.requested = steering.current(live).of(steered.market);
        capacity.running = live.served().of(steered.market);
        capacity.shortfall = steered.shortfall.clone().or(capacity.shortfall);
        if let Some((position, before)) = steered.stand_in
            && let (Some(stand_in), Some(its_aim)) = (self.slots[position].live, &aims[position])
        {
            capacity.requested += steering.current(stand_in).on_demand.saturating_sub(before);
            capacity.running += stand_in.served().on_demand.saturating_sub(before);
            capacity.reached &= has_reached(stand_in, its_aim.size);
        }
        capacity
    }

    /// Subscribes to requests and alarms, and reports the alarms that cannot be followed.
    fn listen<M>(&self, targets: &[Target<'_>], steering: &Steering, plan: &mut Plan<M, Action>) {
        let Some(cluster) = &self.observed.cluster else { return };
        let declared = self.rules.iter().map(|rule| rule.target.as_str());
        let names: BTreeSet<&str> =
            targets.iter().flat_map(|target| self.names(target)).chain(declared).collect();
        let alarms = rule::alarm_names(self.rules);
        let topics: BTreeSet<String> = [cluster.id.as_str(), cluster.name()]
            .into_iter()
            .flat_map(|cluster| {
                names.iter().map(|name| target_topic(cluster, name)).chain([cluster_topic(cluster)])
            })
            .chain(alarms.iter().map(|name| alarm_topic(name)))
            .collect();
        plan.topics.extend(topics);

        if self.observed.alarm_failure.is_some() {
            plan.wake_at = earliest([plan.wake_at, Some(self.now + ALARM_RETRY)]);
        }
        if !cluster.is_up()
            || steering.up_since.is_none_or(|since| self.now.duration_since(since) < ALARM_GRACE)
        {
            return;
        }
        let unread = alarms.iter().filter(|name| !self.observed.alarms.contains_key(*name));
        plan.changes.extend(unread.filter(|_| self.observed.alarm_failure.is_none()).map(|name| {
            Difference::new(format!("Scaling.Alarms[{name}]"), "absent", "present")
                .reported(format!("CloudWatch has no alarm named {name}, so it scales nothing"))
        }));
    }
}

fn claim(cluster_id: &str, pool: &LivePool) -> String {
    format!("the size of {} in {cluster_id}", pool.id)
}

fn stall(pool: &LivePool) -> String {
    let cause = if pool.reason.is_empty() { String::new() } else { format!(" ({})", pool.reason) };
    format!("it is {}{cause}; a new size makes EMR try again", pool.state)
}
