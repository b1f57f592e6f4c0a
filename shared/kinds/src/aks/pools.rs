//! Node pools: how they are first written, and how they come to differ.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::{Value, json};
use trueup_contract::tags::INCARNATION;
use trueup_contract::{Cause, Difference};

use super::amendment::{Edit, Target};
use super::import::without_blanks;
use super::memory::Marks;
use super::needs::{Comparison, Findings, Need, differing};
use super::spec::{NodePool, Taint};
use super::version::Version;
use super::{Pool, Spec};

const NEEDS_NEW_POOL: &str = "Azure cannot change this on an existing pool; \
    give the pool a new Name, and trueup adds the new pool before it removes the old one";

pub fn new_pool(spec: &Spec, pool: &NodePool) -> Value {
    without_blanks(json!({
        "type": "VirtualMachineScaleSets",
        "osType": "Linux",
        "mode": pool.mode,
        "vmSize": pool.instance_type,
        "osDiskSizeGB": pool.os_disk_size_gb,
        "vnetSubnetID": spec.subnet_id,
        "enableAutoScaling": true,
        "minCount": pool.min_nodes,
        "maxCount": pool.max_nodes,
        "count": pool.desired_nodes.unwrap_or(pool.min_nodes),
        "nodeLabels": pool.labels,
        "nodeTaints": texts(&pool.taints),
        "scaleSetPriority": pool.spot.then_some("Spot"),
        "scaleSetEvictionPolicy": pool.spot.then_some("Delete"),
        "spotMaxPrice": pool.spot.then_some(-1),
    }))
}

impl Comparison<'_> {
    /// Pools are added before any is removed, so that workloads have somewhere to go.
    pub fn pools(&self, findings: &mut Findings) {
        let no_marks = Marks::default();
        for declared in self.spec.pools_in_order() {
            let Some(live) = self.live.pool(&declared.name) else {
                let difference = Difference::new(path(&declared.name), "absent", &declared.instance_type);
                let edit = [
                    Edit::Set("properties", new_pool(self.spec, declared)),
                    Edit::Set("properties.tags", json!({INCARNATION: self.incarnation})),
                ];
                findings.needs.push(Need::harmless(difference, Target::NewPool(declared.name.clone()), edit));
                continue;
            };
            let marks = self.memory.pools.get(&declared.name).unwrap_or(&no_marks);
            let pair = Pair { declared, live, marks };
            let refusals = pair.fixed().into_iter().chain([self.subnet(live)]).flatten();
            findings.others.extend(refusals.map(|difference| difference.refused(NEEDS_NEW_POOL)));
            findings.needs.extend([pair.mode(), pair.min_nodes(), pair.max_nodes()].into_iter().flatten());
            findings.needs.extend(pair.labels().chain(pair.taints()).chain(self.upgrade(live)));
        }
        for live in self.live.pools.iter().filter(|live| self.spec.pool(&live.name).is_none()) {
            let difference = Difference::new(path(&live.name), "present", "absent");
            let (marks, tag) =
                (self.memory.pools.get(&live.name), live.properties["tags"][INCARNATION].as_str());
            let is_late = tag.is_some_and(|tag| self.memory.is_former(tag))
                || (tag == Some(self.incarnation) && marks.is_some_and(|marks| marks.was_gone));
            if is_late || marks.is_some() {
                let cause = if is_late { Cause::Housekeeping } else { Cause::Declaration };
                let removal = Need::disruptive(difference, Target::OldPool(live.name.clone()), []);
                findings.needs.push(removal.because(cause));
            } else {
                findings.others.push(difference.reported("it was never declared, so it is left alone"));
            }
        }
    }

    fn subnet(&self, live: &Pool) -> Option<Difference> {
        let field = format!("{}.SubnetId", path(&live.name));
        differing(&field, live.text("vnetSubnetID"), self.spec.subnet_id.as_deref())
            .filter(|_| self.counts(|spec| &spec.subnet_id))
    }

    /// A pool follows the control plane, unless that has been taken past the declared version.
    fn upgrade(&self, live: &Pool) -> Option<Need> {
        let (declared_text, control_plane) = (self.spec.version.as_deref()?, self.live.version()?);
        let declared = Version::parse(declared_text)?;
        if Version::parse(live.version()?)?.against(declared).is_ge()
            || Version::parse(control_plane)?.against(declared).is_gt()
        {
            return None;
        }
        let difference =
            Difference::new(format!("{}.Version", path(&live.name)), live.version()?, declared_text);
        let edit = [Edit::Set("orchestratorVersion", json!(control_plane))];
        Some(Need::disruptive(difference, Target::PoolUpgrade(live.name.clone()), edit))
    }
}

struct Pair<'a> {
    declared: &'a NodePool,
    live: &'a Pool,
    marks: &'a Marks,
}

impl Pair<'_> {
    fn field(&self, name: &str) -> String {
        format!("{}.{name}", path(&self.live.name))
    }

    fn need(&self, name: &str, live: impl Display, declared: impl Display, edit: Edit) -> Need {
        Need::harmless(
            Difference::new(self.field(name), live, declared),
            Target::Pool(self.live.name.clone()),
            [edit],
        )
    }

    fn fixed(&self) -> [Option<Difference>; 3] {
        let Self { declared, live, .. } = self;
        let disk = live.properties["osDiskSizeGB"].as_u64().filter(|size| *size != declared.os_disk_size_gb);
        [
            differing(&self.field("InstanceType"), live.text("vmSize"), Some(&declared.instance_type)),
            (live.is_spot() != declared.spot)
                .then(|| Difference::new(self.field("Spot"), live.is_spot(), declared.spot)),
            disk.map(|size| Difference::new(self.field("OsDiskSizeGb"), size, declared.os_disk_size_gb)),
        ]
    }

    fn mode(&self) -> Option<Need> {
        let live = self.live.text("mode").filter(|live| *live != self.declared.mode)?;
        Some(self.need("Mode", live, &self.declared.mode, Edit::Set("mode", json!(self.declared.mode))))
    }

    /// A lower minimum lets the autoscaler remove the nodes that a person may have raised it for.
    fn min_nodes(&self) -> Option<Need> {
        let (live, declared) = (self.live.bounds().0, self.declared.min_nodes);
        let need = || self.need("MinNodes", live, declared, Edit::MinNodes(declared));
        (live != declared).then(|| need().disruptive_if(declared < live))
    }

    fn max_nodes(&self) -> Option<Need> {
        let (live, declared) = (self.live.bounds().1, self.declared.max_nodes);
        let need = || self.need("MaxNodes", live, declared, Edit::MaxNodes(declared));
        (live != declared).then(|| need().disruptive_if(declared < self.live.count()))
    }

    fn labels(&self) -> impl Iterator<Item = Need> {
        let labels = self.live.labels();
        let keys: BTreeSet<&String> = self.marks.labels.iter().chain(self.declared.labels.keys()).collect();
        keys.into_iter().filter_map(move |key| {
            let (live, declared) = (labels.get(key), self.declared.labels.get(key));
            let edit = Edit::Label(key.clone(), declared.cloned());
            (live != declared)
                .then(|| self.need(&format!("Labels.{key}"), shown(live), shown(declared), edit))
        })
    }

    /// A new `NoExecute` taint evicts running pods.
    fn taints(&self) -> impl Iterator<Item = Need> {
        let taints = self.live.taints();
        let slots: BTreeSet<String> =
            self.marks.taints.iter().cloned().chain(self.declared.taints.iter().map(Taint::slot)).collect();
        slots.into_iter().filter_map(move |slot| {
            let [live, declared] =
                [&taints, &self.declared.taints].map(|all| all.iter().find(|taint| taint.slot() == slot));
            let (name, evicts) =
                (format!("Taints.{slot}"), declared.is_some_and(|taint| taint.effect == "NoExecute"));
            let edit = Edit::Taint(slot, declared.cloned());
            (live != declared)
                .then(|| self.need(&name, shown(live), shown(declared), edit).disruptive_if(evicts))
        })
    }
}

fn shown(value: Option<impl Display>) -> String {
    value.map_or_else(|| "absent".to_owned(), |value| value.to_string())
}

pub fn path(pool: &str) -> String {
    format!("NodePools.{pool}")
}

fn texts(taints: &[Taint]) -> BTreeSet<String> {
    taints.iter().map(Taint::to_string).collect()
}
