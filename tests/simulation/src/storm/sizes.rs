//! A storm about one target, whose size is known exactly.
//!
//! Each round has a squall of requests and faults, a calm in which the size is compared every minute,
//! and one act whose outcome would depend on its order, and which is therefore done in the calm.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use trueup_models::cloudwatch::CloudWatch;
use trueup_models::emr::Emr;

use super::formula::{Sent, Wanted};
use super::{Slot, Storm};
use crate::cloudformation::{Sibling, key};
use crate::faults::Faults;
use crate::samples::emr::{pool, resize};
use crate::scenarios::{A_CHECK, LOGICAL_ID, alone, declared};
use crate::{Excuse, Violation};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const MAX: u32 = 40;
const MANUAL_HOLD: SignedDuration = SignedDuration::from_mins(150);
/// How much of the tracked queue one worker takes.
const PER_WORKER: u32 = 2;
/// For late deliveries, a try for Spot that fails and one that succeeds, and tracking's way in.
const RECOVERY: SignedDuration = SignedDuration::from_mins(45);

struct Play<'a> {
    storm: &'a mut Storm,
    properties: Value,
    lineage: usize,
    cluster_id: String,
    wanted: Wanted,
    queue: u32,
    faults: Faults,
    /// Until then, the size may still be on its way.
    unsettled_until: Timestamp,
}

impl Storm {
    pub(super) fn play_sizes(&mut self) -> Result<(), Violation> {
        let faults = std::mem::take(&mut self.simulation.world().faults);
        // The sample for guests has groups in even slots and fleets in odd ones.
        let declarations = self.simulation.prepare(self.rng.usize(0..2));
        self.simulation.run_for(SignedDuration::from_secs(10))?;
        let base = declarations.base.clone();
        self.stack = "sizes".to_owned();
        self.slots.push(Slot {
            key: key(&self.stack, LOGICAL_ID),
            declarations,
            is_retained: false,
            retains_replaced: false,
            lasting: Vec::new(),
            has_been_declared: true,
            is_paused: false,
            is_edited: false,
            destroyed: Vec::new(),
        });

        let (mut properties, now) = (base.clone(), self.simulation.now());
        let entry = &mut properties["Scaling"][0];
        (entry["Max"], entry["ManualHold"]) = (json!(MAX), json!(MANUAL_HOLD.as_secs()));
        entry["Track"] = json!({"Namespace": "Jobs", "Metric": "Queue", "Value": PER_WORKER, "PerUnit": true, "ScaleInAfter": "5m"});
        let level = (if entry["Capacity"].is_null() { 4 } else { 3 }, now);
        let wanted = Wanted { requests: Vec::new(), min: 1, max: MAX, level, tracked: 0, by_hand: None };
        let mut play = Play {
            storm: self,
            properties,
            lineage: 0,
            cluster_id: String::new(),
            wanted,
            queue: 0,
            faults,
            unsettled_until: now,
        };
        play.deploy()?;
        for _ in 0..play.storm.rng.usize(2..5) {
            play.squall()?;
            play.compare(20)?;
            play.act_in_the_calm()?;
            play.compare(5)?;
        }
        play.finish(&base)
    }
}

impl Play<'_> {
    fn now(&self) -> Timestamp {
        self.storm.simulation.now()
    }

    fn allow(&mut self, time: SignedDuration) {
        self.unsettled_until = self.unsettled_until.max(self.now() + time);
    }

    /// The queue's length is published at least once a minute.
    fn wait(&mut self, time: SignedDuration) -> Result<(), Violation> {
        let end = self.now() + time;
        while self.now() < end {
            let (now, dimensions) = (self.now(), [("JobFlowId", self.cluster_id.as_str())]);
            let simulation = &mut self.storm.simulation;
            simulation.world().models.get::<Emr>().put_metric(
                "Jobs",
                "Queue",
                &dimensions,
                self.queue.into(),
                now,
            );
            simulation.run_for(end.duration_since(now).min(MINUTE))?;
        }
        // The oracle sees to it that each request that trueup took shows in the history.
        let world = self.storm.simulation.world();
        for request in self.wanted.requests.iter_mut().filter(|request| !request.has_arrived) {
            request.has_arrived = world.table.history.values().any(|entry| entry.contains(&request.event_id));
        }
        Ok(())
    }

    fn deploy(&mut self) -> Result<(), Violation> {
        let Storm { simulation, stack, .. } = &mut *self.storm;
        simulation.deploy(
            stack,
            alone(declared(simulation.sample, &self.properties, self.lineage, &[])),
            Sibling::Succeeds,
        );
        while self.storm.simulation.world().cloudformation.is_busy(&self.storm.stack) {
            self.wait(MINUTE / 6)?;
        }
        self.cluster_id =
            self.storm.simulation.live_id(&self.storm.slots[0].key).ok_or("the deploy failed")?;
        self.allow(RECOVERY);
        Ok(())
    }

    fn send(&mut self, mut detail: Value) {
        (detail["cluster"], detail["target"]) = (json!(self.cluster_id), json!("workers"));
        self.storm.simulation.scale(detail.clone());
        let event_id = format!("\"event-{}\"", self.storm.simulation.world().events_sent);
        self.wanted.requests.push(Sent { event_id, detail, sent_at: self.now(), has_arrived: false });
    }

    fn squall(&mut self) -> Result<(), Violation> {
        self.storm.simulation.world().faults = self.faults.clone();
        let is_held_by_hand =
            self.wanted.by_hand.is_some_and(|(_, since, lasts)| self.now() < since + lasts + A_CHECK);
        let mut may_shrink = !is_held_by_hand;
        for _ in 0..self.storm.rng.usize(2..9) {
            let rng = &mut self.storm.rng;
            let mut hold = json!({"holder": rng.choice([None, Some("a"), Some("b")]), "for": format!("{}m", rng.u32(1..200))});
            let (size, step, percent) = (rng.u32(0..45), rng.u32(1..6), rng.u32(1..80));
            match rng.u8(0..16) {
                0..3 => hold["capacity"] = json!(size / 2),
                3..5 => hold["adjust"] = json!(step),
                5 => hold["adjust"] = json!(format!("+{percent}%")),
                // Whether one ends a manual hold must not depend on how late it arrives.
                6 if is_held_by_hand => hold = json!({"capacity": size, "force": true, "for": "1h"}),
                6 => (hold["capacity"], hold["force"]) = (json!(size), json!(true)),
                7 | 8 => hold = json!({"holder": rng.choice(["a", "b", "manual"]), "release": true}),
                9 => hold = json!({"release": "all"}),
                10 => hold = json!({"capacity": size / 3}),
                act => {
                    hold = Value::Null;
                    self.disturb(act, size, &mut may_shrink);
                }
            }
            if !hold.is_null() {
                self.send(hold);
            }
            // Events have whole seconds, so a second between them leaves no doubt about their order.
            let longest = self.storm.rng.choice([2, 20, 300]).unwrap();
            let pause = SignedDuration::from_secs(self.storm.rng.i64(1..longest));
            self.wait(pause)?;
        }
        self.storm.simulation.world().faults = Faults::default();
        self.storm
            .simulation
            .meddle("Spot is back", |models, _| models.get::<Emr>().set_spot_shortage(false));
        self.allow(RECOVERY);
        Ok(())
    }

    fn disturb(&mut self, act: u8, size: u32, may_shrink: &mut bool) {
        let (simulation, id) = (&self.storm.simulation, &self.cluster_id);
        match act {
            11 if std::mem::take(may_shrink) => {
                let has_spot =
                    pool(&mut simulation.world().models, id, "workers").is_some_and(|it| it.target.spot > 1);
                if has_spot {
                    simulation.meddle("shrink", |models, now| resize(models, id, "workers", 1, now));
                }
            }
            12 => simulation.meddle("no Spot", |models, _| models.get::<Emr>().set_spot_shortage(true)),
            13 => {
                let until = simulation.now() + SignedDuration::from_secs(i64::from(size) * 4);
                simulation.world().faults.table_down_until = Some(until);
            }
            _ => {
                simulation.world().note(|| format!("OUTSIDE the queue is {size}"));
                (self.queue, self.wanted.tracked) = (size, size.div_ceil(PER_WORKER));
            }
        }
    }

    /// Compares so many times, in each minute in which nothing is on its way.
    fn compare(&mut self, mut times: usize) -> Result<(), Violation> {
        while times > 0 {
            let before = self.now();
            self.wait(MINUTE)?;
            let (now, id) = (self.now(), self.cluster_id.clone());
            let (workers, backup, has_ended) = {
                let world = &mut *self.storm.simulation.world();
                let ends =
                    |held: &dyn Fn(Timestamp) -> Option<u32>| held(before).is_some() && held(now).is_none();
                let has_ended =
                    (ends(&|at| self.wanted.forced_at(at)), ends(&|at| self.wanted.by_hand_at(at)));
                let workers = pool(&mut world.models, &id, "workers").ok_or("there are no workers")?;
                (workers, pool(&mut world.models, &id, "backup").map_or(0, |it| it.target.total()), has_ended)
            };
            // A fleet's resize waits for the one before it.
            let delay = MINUTE * if workers.is_fleet() { 11 } else { 1 };
            let expected = self.wanted.size_at(now);
            match has_ended {
                // Tracking rests under a forced hold.
                (true, _) => self.allow(RECOVERY),
                // The hold began when trueup first looked.
                (_, true) => self.allow(A_CHECK + delay),
                _ if expected != self.wanted.size_at(before) => self.allow(delay),
                _ => {}
            }
            let found = (workers.target.spot, workers.target.on_demand + backup);
            if now >= self.unsettled_until && found.1 > 0 && self.storm.simulation.world().awaits_slow_spot()
            {
                self.storm.simulation.world().excuse(Excuse::SpotReturn);
                self.allow(RECOVERY);
            }
            if now >= self.unsettled_until {
                if found != (expected, 0) {
                    return Err(format!(
                        "wrong size: Spot and On-Demand are {found:?}, where the formula gives {expected}"
                    ));
                }
                times -= 1;
            }
        }
        Ok(())
    }

    fn act_in_the_calm(&mut self) -> Result<(), Violation> {
        // Nothing else may move the size meanwhile.
        while (1..=10).any(|minutes| {
            self.wanted.size_at(self.now() + MINUTE * minutes) != self.wanted.size_at(self.now())
        }) {
            self.compare(1)?;
        }
        let (now, id) = (self.now(), self.cluster_id.clone());
        let (level, is_forced) = (self.wanted.level(), self.wanted.forced_at(now).is_some());
        let amount = self.storm.rng.u32(1..9);
        match self.storm.rng.u8(0..8) {
            0 => {
                self.send(json!({"adjust": amount}));
                self.wanted.level = (level + amount, now);
            }
            1 => {
                let (alarm, stepped) = match amount % 2 {
                    0 => ("busy", level + level.div_ceil(2)),
                    _ => ("idle", level.saturating_sub(3)),
                };
                for state in ["ALARM", "OK"] {
                    self.storm
                        .simulation
                        .meddle(alarm, |models, now| models.get::<CloudWatch>().set_alarm(alarm, state, now));
                    self.wait(MINUTE)?;
                }
                self.wanted.level = (stepped, now);
            }
            2 => {
                if self.declare_count(amount) {
                    (self.wanted.level, self.wanted.by_hand) = ((amount, now), None);
                }
                self.deploy()?;
            }
            4 if self.properties["ReleaseLabel"] == "emr-7.9.0" => {
                self.properties["ReleaseLabel"] = json!("emr-7.10.0");
                self.lineage += 1;
                self.deploy()?;
            }
            3 => {
                self.properties["DriftInterval"] = json!(240 + amount);
                self.deploy()?;
            }
            _ if is_forced => {}
            _ => {
                let size = self.wanted.size_at(now) + amount;
                self.storm.simulation.meddle("grow", |models, now| resize(models, &id, "workers", size, now));
                self.wanted.by_hand = Some((size, now, MANUAL_HOLD));
                self.unsettled_until = now;
                return self.compare(7);
            }
        }
        self.allow(RECOVERY);
        Ok(())
    }

    /// Says whether that is an edit.
    fn declare_count(&mut self, count: u32) -> bool {
        let places = [
            "/Scaling/0/Capacity",
            "/Instances/InstanceGroups/2/InstanceCount",
            "/Instances/InstanceFleets/2/TargetSpotCapacity",
        ];
        let place =
            places.into_iter().find(|place| self.properties.pointer(place).is_some_and(Value::is_number));
        std::mem::replace(self.properties.pointer_mut(place.unwrap()).unwrap(), json!(count)) != count
    }

    /// With everything temporary ended, only the level is left.
    fn finish(mut self, base: &Value) -> Result<(), Violation> {
        self.send(json!({"release": "all"}));
        (self.queue, self.wanted.tracked) = (0, 0);
        self.allow(RECOVERY);
        self.compare(5)?;
        self.properties["Scaling"] = base["Scaling"].clone();
        self.deploy()
    }
}
