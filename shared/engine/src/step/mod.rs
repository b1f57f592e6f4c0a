//! One step for one resource: take the lease, empty the inbox, give each incarnation its turn, release.

mod claims;
mod cloud;
mod inbox;
mod leased;
mod outbox;
mod responder;
mod stack;

use std::collections::BTreeMap;

use jiff::Timestamp;
use trueup_contract::Change;
use trueup_contract::erased::AnyAction;
use trueup_core::model::IncarnationId;
use trueup_core::rules::{
    self, Decision, Facts, Need, Turn, Wake, Work, responses, signals, suspicions, turn, wake, writes,
};
use trueup_core::schedule::Schedule;

pub use cloud::Cloud;
pub use leased::LeasedRecord;

use crate::ports::{Item, Pause, PortError, PortResult};

/// A step ends long before this many turns; the bound only keeps a fault from spinning.
const MAX_TURNS: usize = 16;

/// `leased` may be one whose lease is still to be taken, if its `item` has nothing in its inbox.
pub async fn run(
    cloud: Cloud<'_>,
    leased: &mut LeasedRecord<'_>,
    item: Item,
    pause: PortResult<Option<Pause>>,
) -> PortResult<()> {
    let (clock, started_at) = (&cloud.ports.clock, cloud.ports.clock.now());
    leased.all_paused = pause != Ok(None);
    let mut step = Step { leased, cloud };
    let inputs_taken = item.inbox.len();
    let paused_until = pause.as_ref().ok().and_then(|pause| pause.as_ref()?.until);
    let worked = match pause {
        Ok(_) => step.work(item.inbox, &item.schedule).await,
        Err(error) => Err(error),
    };
    let held_until = signals::hold_lease_until(&step.leased.record, inputs_taken, started_at);
    if let Some(left) =
        held_until.map(|until| until.duration_since(clock.now())).filter(|left| left.is_positive())
    {
        clock.sleep(left).await;
    }

    let mut schedule = step.leased.turns.schedule(&step.leased.record, started_at, clock.now());
    if let Some(until) = paused_until.filter(|_| step.leased.record.status.has_work_left()) {
        schedule.urgently(until);
    }
    match worked {
        Ok(()) => step.leased.release(schedule).await,
        Err(PortError::LeaseLost) => worked,
        // Hand the lease back if the table allows, rather than make the next step wait it out.
        Err(error) => {
            let may_pass = matches!(error, PortError::Unavailable(_));
            let schedule = wake::after_interruption(schedule, &item.schedule, may_pass, clock.now());
            step.leased.release(schedule).await.and(Err(error))
        }
    }
}

struct Step<'s, 'a> {
    leased: &'s mut LeasedRecord<'a>,
    cloud: Cloud<'s>,
}

impl Step<'_, '_> {
    async fn work(&mut self, inputs: BTreeMap<String, String>, before: &Schedule) -> PortResult<()> {
        writes::recover(&mut self.leased.record, self.cloud.ports.clock.now());
        let are_suspicions = inbox::take(self.leased, &self.cloud, inputs).await?;
        if are_suspicions && let Some(wake) = self.postponement(before).await? {
            self.leased.turns.postpone(&self.leased.record, wake);
        } else if rules::stack::check_due_at(&self.leased.record).is_some_and(|due| due <= self.leased.now())
        {
            stack::check(self.leased).await;
        }
        for _ in 0..MAX_TURNS {
            if let Some(response) = responses::if_out_of_time(&self.leased.record, self.leased.now()) {
                responder::respond(self.leased, &self.cloud, response).await?;
            }
            let Some(next @ (id, _)) = self.leased.turns.next(&self.leased.record, self.leased.now()) else {
                break;
            };
            let Turn { reply, wake } = self.turn(id).await?;
            if let Some(reply) = reply {
                responder::reply(self.leased, &self.cloud, id, reply).await?;
            }
            let now = self.leased.now();
            self.leased.turns.end(&self.leased.record, next, wake, now);
        }
        if let Some(response) = responses::if_deleted(&self.leased.record) {
            responder::respond(self.leased, &self.cloud, response).await?;
        }
        let now = self.leased.now();
        wake::after_turns(&mut self.leased.record, now);
        claims::sync_links(self.leased).await?;
        outbox::write_out(self.leased, self.cloud.installation).await
    }

    /// A flood of other people's calls must leave the quota that deploys and scale requests need.
    async fn postponement(&self, before: &Schedule) -> PortResult<Option<Wake>> {
        let Cloud { ports, quotas, .. } = self.cloud;
        let now = self.leased.now();
        let Some(cost) = suspicions::cost_of_look(&self.leased.record, now) else { return Ok(None) };
        let price = quotas.price_millis(&cost);
        let booked = ports.retry(|| ports.store.book(cost.lane(), price, now)).await?;
        Ok(suspicions::postponement(quotas.wait_for_look(price, booked), cost, before, now))
    }

    async fn turn(&mut self, id: IncarnationId) -> PortResult<Turn> {
        let kind = self.cloud.driver(&self.leased.record[id].declaration)?;
        let has_lost_claim = match turn::claim_to_verify(&self.leased.record, id) {
            Some(name) => !claims::is_held(self.leased, name).await?,
            None => false,
        };
        if let Some(turn) = self.leased.with(kind, |record, cx| turn::begin(record, id, has_lost_claim, cx)) {
            return Ok(turn);
        }
        let observed_at = self.leased.now();
        let plan = match self.cloud.plan(kind, &self.leased.record, id).await {
            Ok(plan) => plan,
            Err(error) => {
                tracing::warn!(%error, "could not observe the resource");
                return Ok(self.leased.with(kind, |record, cx| turn::on_plan_failed(record, id, &error, cx)));
            }
        };
        turn::on_planned(&mut self.leased.record, id, &plan, observed_at);
        let mut facts = Facts::default();
        while let Some(need) = self.leased.with(kind, |record, cx| turn::need(record, id, &plan, &facts, cx))
        {
            self.fetch(need, &mut facts).await?;
        }
        match self.leased.with(kind, |record, cx| turn::decide(record, id, plan, &facts, cx)) {
            Decision::End(turn) => Ok(turn),
            Decision::Apply(changes, work) => self.apply(id, changes, &work, observed_at).await,
        }
    }

    async fn fetch(&mut self, need: Need, facts: &mut Facts) -> PortResult<()> {
        let leased = &mut *self.leased;
        match need {
            Need::Retention => facts.retention = Some(stack::retention(leased).await?),
            Need::Claims(names) => facts.claims = Some(claims::take(leased, names).await?),
            Need::Handover(holder) => {
                facts.is_being_handed_over = Some(stack::ask_for_handover(leased, &holder).await?)
            }
            Need::StackCheck => facts.stack_check = Some(stack::check(leased).await),
            Need::RotationSlot { is_asked } => {
                let slots = self.cloud.max_concurrent_rotations;
                facts.rotation_slot = Some(claims::take_rotation_slot(leased, slots, is_asked).await?);
            }
        }
        Ok(())
    }

    async fn apply(
        &mut self,
        id: IncarnationId,
        changes: Vec<Change<AnyAction>>,
        work: &Work,
        observed_at: Timestamp,
    ) -> PortResult<Turn> {
        let kind = self.cloud.driver(&self.leased.record[id].declaration)?;
        let wanted = cloud::merge(kind, &self.leased.record[id], changes);
        claims::subscribe_to_scale_requests(self.leased).await?;
        let saved = self.leased.save_intents(id, wanted, observed_at).await?;
        let (begun, results) = self.cloud.apply(kind, &self.leased.record, id, saved).await;
        Ok(self.leased.with(kind, |record, cx| {
            let applied = writes::on_results(record, id, begun, results, cx.now);
            applied.failure.iter().for_each(|error| tracing::warn!(%error, "a write failed"));
            turn::on_applied(record, id, work, &applied, cx)
        }))
    }
}
