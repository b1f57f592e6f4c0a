//! Decides every slot's size.

use std::collections::{BTreeMap, BTreeSet};

use trueup_contract::properties::Problems;
use trueup_contract::text::suggest;
use trueup_contract::{Difference, Plan, SignalBody, SignalOutcome};

use super::ScalingState;
use super::enforce::{DesiredSize, Scaled};
use super::fallback::Split;
use super::holds::Request;
use super::input::ScalingInput;
use super::level::Inputs;
use super::resize::Size;
use super::slot::{Owner, Slot, Target, resolve};
use super::state::TargetMemory;
use crate::emr::values::earliest;
use crate::emr::{Action, Role, Units};

pub type Sizes = BTreeMap<String, Size>;

/// Adds capacity, resizes, outcomes, claims and topics to a plan, and gives each slot's size by field.
pub fn plan_sizes<M>(
    input: &ScalingInput<'_>,
    scaling: &mut ScalingState,
    plan: &mut Plan<M, Action>,
) -> Sizes {
    let mut problems = Problems::default();
    let targets = resolve(input.rules, input.slots, input.replication, &mut problems);
    plan.changes.extend(problems.0.iter().map(|problem| {
        Difference::new(&problem.path, "cannot be followed", "as declared").refused(&problem.message)
    }));
    if input.is_up() {
        scaling.up_since.get_or_insert(input.now);
    }
    input.catch_up(scaling);
    input.record_debts(input.rules, &targets, scaling);

    let mut desired_sizes: Vec<Option<DesiredSize>> = input.slots.iter().map(declared_size).collect();
    let mut requests = input.sort_requests(&targets, &problems, &mut plan.outcomes);
    let mut memories = BTreeMap::<String, TargetMemory>::new();
    for target in &targets {
        let requests = requests.remove(&target.slot).unwrap_or_default();
        let field = &input.slots[target.slot].field;
        let others = scaling.targets.iter().chain(&memories).filter(|(other, _)| *other != field);
        let holds_elsewhere = others.map(|(_, memory)| memory.level.holds().count(input.now)).sum();
        let memory = input.follow(target, &requests, holds_elsewhere, scaling, &mut desired_sizes, plan);
        memories.insert(field.clone(), memory);
    }
    // An entry that cannot be followed for now keeps its level; one that was removed does not.
    if problems.0.is_empty() {
        scaling.drop_targets();
    }
    scaling.targets.extend(memories);
    input.repay(scaling, &mut desired_sizes);
    for (slot, desired) in input.slots.iter().zip(&mut desired_sizes) {
        if let Some(desired) = desired {
            input.hold_by_hand(slot, desired, scaling, plan);
        }
    }

    for (slot, desired) in input.slots.iter().zip(&desired_sizes) {
        input.enforce(slot, desired.as_ref(), &desired_sizes, scaling, plan);
    }
    for target in &targets {
        input.post_gauge(target, scaling, plan);
    }
    input.listen(&targets, scaling, plan);
    let sizes = input.slots.iter().zip(desired_sizes);
    sizes.filter_map(|(slot, desired)| Some((slot.field.clone(), desired?.size()))).collect()
}

fn declared_size(slot: &Slot<'_>) -> Option<DesiredSize> {
    matches!(slot.owner, Owner::Declaration | Owner::Emptying { .. })
        .then(|| DesiredSize::new(slot.base, "the declared count".to_owned()))
}

/// A pool that others have made has no declared size.
fn declared_units(slot: &Slot<'_>) -> Units {
    if slot.owner == Owner::Others { Units::default() } else { slot.base }
}

impl<'a> ScalingInput<'a> {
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

    /// An alarm's state comes from reading it. An event counts only if the alarm could not be read.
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

    /// Sets the desired sizes of one entry's slots.
    fn follow<M>(
        &self,
        target: &Target<'_>,
        requests: &[Request<'_>],
        holds_elsewhere: usize,
        scaling: &mut ScalingState,
        desired_sizes: &mut [Option<DesiredSize>],
        plan: &mut Plan<M, Action>,
    ) -> TargetMemory {
        let (rule, slot) = (target.rule, &self.slots[target.slot]);
        let market = self.market(target, scaling.targets.get(&slot.field));
        let declared = rule.capacity.unwrap_or(slot.base.of(market));
        let mut memory = scaling.take_target(&slot.field, rule, declared, self.occasion);
        memory.market = slot.is_fleet().then_some(market);
        memory.stand_in = target.stand_in.map(|position| self.slots[position].field.clone());
        self.take_readings(rule.track.as_ref(), &mut memory);

        let running = slot.live.filter(|_| self.is_up());
        let sent = running.and_then(|pool| scaling.sent.get(&pool.id));
        let alarms_may_step = sent.is_some_and(|sent| sent.has_sent(memory.wanted));
        let supply = sent.zip(running).map(|(sent, pool)| sent.spot_supply(pool));
        let inputs =
            Inputs { requests, firing: &self.firing(), alarms_may_step, holds_elsewhere, now: self.now };
        let decision = memory.level.decide(rule, &inputs);
        let demand = decision.demand;
        plan.outcomes.extend(decision.outcomes);

        let split = match (&rule.spot_fallback, supply) {
            (Some(fallback), Some(supply)) => {
                memory.fallback.split(fallback, demand.target, rule.max, supply, self.now)
            }
            // HDFS takes its replication from the core's size at launch, so a schedule must not change that size.
            _ if slot.role() == Some(Role::Core) && self.observed.cluster.is_none() => {
                Split { spot: rule.bound(declared), ..Split::default() }
            }
            (fallback, ..) => {
                memory.fallback = if fallback.is_some() { memory.fallback } else { Default::default() };
                memory.fallback.start_over();
                // The stand-ins stay while another group is being added in this one's place.
                let on_demand =
                    if self.is_up() { memory.fallback.standing_in().min(demand.target) } else { 0 };
                Split { spot: demand.target - on_demand, on_demand, ..Split::default() }
            }
        };
        if let Some(sent) = running.filter(|_| split.gives_up).and_then(|pool| scaling.sent.get_mut(&pool.id))
        {
            sent.stop_waiting();
        }
        plan.wake_at = earliest([plan.wake_at, decision.wake_at, split.wake_at]);

        let mut size = self.base(slot, scaling).with(market, split.spot);
        let stand_in = target.stand_in.map(|position| {
            let before = self.on_demand_before(&self.slots[position], &split, scaling, &mut memory);
            let on_demand = before.saturating_add(split.on_demand);
            if position == target.slot {
                size.on_demand = on_demand;
            } else {
                let reason =
                    format!("{before} of its own, and {} standing in for {}", split.on_demand, rule.target);
                let size = Units { on_demand, spot: 0 };
                desired_sizes[position] = Some(DesiredSize {
                    is_stand_in: true,
                    declared: declared_units(&self.slots[position]),
                    manual_hold: rule.manual_hold,
                    ..DesiredSize::new(size, reason)
                });
            }
            (position, before)
        });
        let reason = demand.reason.clone();
        let scaled = Scaled {
            name: rule.target.clone(),
            demand,
            is_forced: memory.level.holds().forced().is_some(),
            market,
            stand_in,
            spot_patience: rule
                .spot_fallback
                .as_ref()
                .filter(|_| slot.is_fleet())
                .map(|fallback| fallback.after),
            shortfall: split.shortfall,
        };
        desired_sizes[target.slot] = Some(DesiredSize {
            scaled: Some(scaled),
            declared: declared_units(slot).with(market, declared),
            manual_hold: rule.manual_hold,
            ..DesiredSize::new(size, reason)
        });
        memory.wanted = size;
        memory
    }

    fn base(&self, slot: &Slot<'_>, scaling: &ScalingState) -> Units {
        slot.live.filter(|_| slot.owner == Owner::Others).map_or(slot.base, |pool| scaling.current(pool))
    }

    /// A stand-in's own capacity. Where others set it, it is noted before we add to it.
    fn on_demand_before(
        &self,
        slot: &Slot<'_>,
        split: &Split,
        scaling: &ScalingState,
        memory: &mut TargetMemory,
    ) -> u32 {
        let base = self.base(slot, scaling).on_demand;
        if slot.owner != Owner::Others {
            return base;
        }
        let before = memory.on_demand_before.or_else(|| scaling.own_on_demand(slot)).unwrap_or(base);
        memory.on_demand_before = (split.on_demand > 0 || base != before).then_some(before);
        before
    }
}
