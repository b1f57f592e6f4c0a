//! What becomes of the parts that a declaration leaves out: they are deleted or let go, last of all.

use trueup_contract::{Cause, Change, Difference, Impact, Occasion, Remedy};

use super::build::Builder;
use super::dependents::{Holder, interface_of};
use super::dismantle::{self, Doomed};
use super::inventory::Presence;
use super::live::Thing;
use super::part::Purpose;
use super::{Action, Class, Part, emr_leftovers, layout, letting_go};

impl<'a> Builder<'a> {
    pub fn clear_surplus(&mut self) {
        self.clear_twins();
        self.untag_again();
        let (mut doomed, mut parting) = (Vec::new(), Vec::new());
        for one in self.inventory.doomed_parts(|part| !self.layout.wants(part)) {
            match (one.part, one.presence) {
                (Some(part), Presence::Seen(thing))
                    if letting_go::applies_to(part, self.spec, self.memory) =>
                {
                    parting.push((part, thing));
                }
                // A stand-in address is never declared, so removing it is not part of an edit.
                (Some(Part { purpose: Purpose::NatStandInAddress, .. }), _) => {
                    doomed.push(Doomed { cause: Cause::Housekeeping, ..one });
                }
                _ => doomed.push(one),
            }
        }

        let is_time = self.is_successor_ready() && !self.carries_traffic(&doomed);
        let (mut refusals, vacating): (Vec<_>, Vec<_>) =
            emr_leftovers::vacate(&subnets(&doomed), self.observed, is_time)
                .into_iter()
                .partition(|change| matches!(change.remedy, Remedy::Refuse(_)));
        refusals.extend(doomed.iter().filter_map(|one| self.refusal(one, &parting)));
        if !refusals.is_empty() {
            return self.hold(refusals);
        }

        // An instance that stays keeps its stand-in until it has its own address again.
        let is_standing_in = |one: &&Doomed<'_>| {
            one.cause == Cause::Housekeeping && one.seen().and_then(interface_of).is_some()
        };
        let (waiting, due): (Vec<_>, Vec<_>) = doomed.iter().partition(|one| !is_time || is_standing_in(one));
        self.findings.changes.extend(vacating);
        self.findings.changes.extend(waiting.into_iter().map(Doomed::later));
        self.findings
            .changes
            .extend(dismantle::changes(&Vec::from_iter(due.into_iter().cloned()), self.observed));
        for (part, thing) in parting {
            self.let_go(part, thing, is_time && doomed.is_empty());
        }
    }

    /// A twin subnet can last long enough for EMR to put its endpoint there.
    fn clear_twins(&mut self) {
        let twins = self.inventory.doomed_twins();
        let subnets = subnets(&twins);
        self.memory.has_twin_subnet = !subnets.is_empty();
        if self.observed.has_occupants {
            let vacating = emr_leftovers::vacate(&subnets, self.observed, true);
            self.findings.changes.extend(vacating.into_iter().map(as_housekeeping));
        }
        self.findings.changes.extend(dismantle::changes(&twins, self.observed));
    }

    /// A lagging read can hide tags that had just been set on a part when it was let go.
    fn untag_again(&mut self) {
        for (part, id) in &self.memory.let_go {
            if let Some(thing) = self.observed.find(part.class(), id).filter(|thing| thing.is_staying()) {
                let untagging = letting_go::untag(&part.to_string(), thing, self.subject);
                self.findings.changes.extend(untagging.into_iter().map(|it| it.because(Cause::Housekeeping)));
            }
        }
    }

    /// Whether all that the edit adds is set up, so that a deploy that fails has removed nothing.
    /// Drift in the other parts holds nothing back.
    fn is_successor_ready(&self) -> bool {
        let before = layout::declared_parts(self.previous.unwrap_or(self.spec));
        let mut added = layout::declared_parts(self.spec).into_iter().filter(|part| !before.contains(part));
        self.memory.rerouted_at.is_none() && added.all(|part| self.findings.whole.contains(&part))
    }

    fn carries_traffic(&self, doomed: &[Doomed<'_>]) -> bool {
        let is_doomed = |id: &String| doomed.iter().filter_map(Doomed::seen).any(|thing| thing.id == *id);
        let stays = |id: &String| self.observed.find(Class::Subnet, id).is_some() && !is_doomed(id);
        self.observed.tables().any(|(thing, table)| match is_doomed(&thing.id) {
            true => table.associations.iter().any(|association| stays(&association.subnet)),
            false => table.default_route().is_some_and(|route| is_doomed(&route.target)),
        })
    }

    fn refusal(&self, doomed: &Doomed<'a>, parting: &[(Part, &Thing)]) -> Option<Change<Action>> {
        let (thing, sight) = (doomed.seen()?, self.sight());
        let is_kept = |id: &str| sight.is_ours(id) && parting.iter().all(|(_, thing)| thing.id != id);
        let dependents = sight.dependents(thing, self.inventory, is_kept);
        let verb = if thing.class() == Class::Subnet { "still holds" } else { "is still used by" };
        let why = || format!("{thing} {verb} {}; remove that first", dismantle::name_some(&dependents));
        (!dependents.is_empty()).then(|| doomed.difference().refused(why()))
    }

    /// Nothing is removed while others need any of it. A deploy is refused; after a rollback, what
    /// stays is ours and bills, so a person must hear of it.
    fn hold(&mut self, refusals: Vec<Change<Action>>) {
        match self.occasion {
            Occasion::Deploy => self.findings.changes.extend(refusals),
            _ => self.findings.changes.extend(refusals.into_iter().map(as_housekeeping)),
        }
    }

    fn let_go(&mut self, part: Part, thing: &Thing, is_time: bool) {
        // An address that still seemed to be in use would not be taken back by a rollback.
        let is_being_freed = match self.sight().holder(thing) {
            Holder::OurGateway(holder) | Holder::OurInstance(holder) => !holder.is_staying(),
            _ => false,
        };
        let untagging = letting_go::untag(&part.to_string(), thing, self.subject);
        if !is_time || is_being_freed {
            self.findings.changes.push(Difference::new(part, &thing.id, "let go").later(Impact::Harmless));
        } else if untagging.is_empty() {
            self.memory.forget(part);
            self.memory.let_go.insert(part, thing.id.clone());
        } else {
            self.findings.changes.extend(untagging);
        }
    }
}

fn subnets<'a>(doomed: &[Doomed<'a>]) -> Vec<&'a str> {
    let subnets = doomed.iter().filter_map(Doomed::seen).filter(|thing| thing.class() == Class::Subnet);
    subnets.map(|subnet| subnet.id.as_str()).collect()
}

/// No deploy is behind it that could be refused, so a refusal is only reported.
fn as_housekeeping(mut change: Change<Action>) -> Change<Action> {
    if let Remedy::Refuse(why) = change.remedy {
        change.remedy = Remedy::Report(why);
    }
    change.because(Cause::Housekeeping)
}
