//! Node pools: how they are first written, and how they come to differ.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trueup_contract::Difference;

use super::import::without_blanks;
use super::memory::Marks;
use super::needs::{Edit, Findings, Need, Target};
use super::settings::{Comparison, differing};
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
                let edit = Edit::from([("properties", new_pool(self.spec, declared))]);
                findings.needs.push(Need::harmless(difference, Target::NewPool(declared.name.clone()), edit));
                continue;
            };
            let marks = self.memory.pools.get(&declared.name).unwrap_or(&no_marks);
            let pair = Pair { declared, live, marks };
            let refusals = pair.fixed().into_iter().chain([self.subnet(live)]).flatten();
            findings.others.extend(refusals.map(|difference| difference.refused(NEEDS_NEW_POOL)));
            let needs = [pair.mode(), pair.bounds(), pair.labels(), pair.taints(), self.upgrade(live)];
            findings.needs.extend(needs.into_iter().flatten());
        }
        for live in self.live.pools.iter().filter(|live| self.spec.pool(&live.name).is_none()) {
            let difference = Difference::new(path(&live.name), "present", "absent");
            if self.memory.pools.contains_key(&live.name) {
                findings.needs.push(Need::disruptive(
                    difference,
                    Target::OldPool(live.name.clone()),
                    Edit::new(),
                ));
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
        // Naming the old node image would ask for a rollback to it.
        let edit =
            Edit::from([("orchestratorVersion", json!(control_plane)), ("nodeImageVersion", Value::Null)]);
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

    fn need(&self, name: &str, live: String, declared: String, edit: Edit) -> Need {
        Need::harmless(
            Difference::new(self.field(name), live, declared),
            Target::Pool(self.live.name.clone()),
            edit,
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
        let edit = Edit::from([("mode", json!(self.declared.mode))]);
        Some(self.need("Mode", live.to_owned(), self.declared.mode.clone(), edit))
    }

    /// The count is the autoscaler's, so it is sent back as it is unless the bounds exclude it.
    fn bounds(&self) -> Option<Need> {
        let Self { declared, live, .. } = self;
        let (min, max) = live.bounds();
        if (min, max) == (declared.min_nodes, declared.max_nodes) {
            return None;
        }
        let count = declared.bounded(live.count());
        let edit = Edit::from([
            ("enableAutoScaling", json!(true)),
            ("minCount", json!(declared.min_nodes)),
            ("maxCount", json!(declared.max_nodes)),
            ("count", json!(count)),
        ]);
        let shown = if live.is_autoscaled() { format!("{min} to {max}") } else { format!("fixed at {min}") };
        let need =
            self.need("Nodes", shown, format!("{} to {}", declared.min_nodes, declared.max_nodes), edit);
        Some(need.disruptive_if(count < live.count()))
    }

    fn labels(&self) -> Option<Need> {
        let live = self.live.labels();
        let mut wanted = live.clone();
        wanted.retain(|key, _| !self.marks.labels.contains(key));
        wanted.extend(self.declared.labels.clone());
        let [before, after] = [&live, &wanted]
            .map(|labels| labels.iter().map(|(key, value)| format!("{key}={value}")).collect());
        self.rewrite("Labels", &before, &after, Edit::from([("nodeLabels", json!(wanted))]))
    }

    /// A new `NoExecute` taint evicts running pods.
    fn taints(&self) -> Option<Need> {
        let live = self.live.taints();
        let others = live.iter().filter(|taint| !self.marks.taints.contains(&taint.slot()));
        let wanted: Vec<Taint> = self.declared.taints.iter().chain(others).cloned().collect();
        let evicts = wanted.iter().any(|taint| taint.effect == "NoExecute" && !live.contains(taint));
        let edit = Edit::from([("nodeTaints", json!(texts(&wanted)))]);
        Some(self.rewrite("Taints", &texts(&live), &texts(&wanted), edit)?.disruptive_if(evicts))
    }

    /// Shows only the entries that go and those that come.
    fn rewrite(
        &self,
        name: &str,
        before: &BTreeSet<String>,
        after: &BTreeSet<String>,
        edit: Edit,
    ) -> Option<Need> {
        let only = |one: &BTreeSet<String>, other| {
            let entries: Vec<&str> = one.difference(other).map(String::as_str).collect();
            if entries.is_empty() { "absent".to_owned() } else { entries.join(", ") }
        };
        (before != after).then(|| self.need(name, only(before, after), only(after, before), edit))
    }
}

pub fn path(pool: &str) -> String {
    format!("NodePools.{pool}")
}

fn texts(taints: &[Taint]) -> BTreeSet<String> {
    taints.iter().map(Taint::to_string).collect()
}
