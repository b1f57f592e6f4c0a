//! Differences in what only a new cluster can change.
//!
//! Nearly all of it cannot change behind our back either. So the cloud is asked only about what an
//! update edits or an adoption claims, and no rewriting of values by EMR can ever show as drift.

use std::sync::LazyLock;

use serde_json::Value;
use trueup_contract::Difference;
use trueup_contract::properties::Field;

use super::spec::{Pool, Spec};
use super::{fields, pool_fields};
use crate::emr::leaves::Leaves;
use crate::emr::{Form, LivePool, Role};

/// Enough to say what is wrong with a property, of the hundreds of values that it can hold.
const MAX_PER_PROPERTY: usize = 3;

type Names = LazyLock<Vec<&'static str>>;

static CLUSTER: Names = LazyLock::new(|| replacing(fields::all()));
static INSTANCES: Names = LazyLock::new(|| replacing(pool_fields::instances()));
static GROUP: Names = LazyLock::new(|| replacing(pool_fields::group()));
static FLEET: Names = LazyLock::new(|| replacing(pool_fields::fleet()));
static PRIMARY_FLEET: Names = LazyLock::new(|| replacing(pool_fields::primary_fleet()));

fn replacing(fields: Vec<Field>) -> Vec<&'static str> {
    fields.iter().filter(|field| field.replaces).map(|field| field.name).collect()
}

/// Compares with the previous declaration if there is one, and else with the cloud in full.
pub fn of_cluster(spec: &Spec, previous: Option<&Spec>, live: &Value) -> Vec<Difference> {
    let previous = previous.map(|previous| &previous.native);
    let mut differences = compare(&CLUSTER, "", &spec.native, previous, live);
    let (declared, previous) = (&spec.native["Instances"], previous.map(|previous| &previous["Instances"]));
    differences.extend(compare(&INSTANCES, "Instances.", declared, previous, &live["Instances"]));
    differences
}

pub fn of_pool(pool: &Pool<'_>, previous: Option<&Pool<'_>>, live: &Value) -> Vec<Difference> {
    let names = match (pool.form, pool.role) {
        (Form::Group, _) => &GROUP,
        (Form::Fleet, Role::Master) => &PRIMARY_FLEET,
        (Form::Fleet, _) => &FLEET,
    };
    let previous = previous.map(|pool| pool.settings);
    compare(names, &format!("{}.", pool.field), pool.settings, previous, live)
}

/// A group's configurations are the exception: the API can change them.
pub fn reconfiguration(pool: &Pool<'_>, live: &LivePool) -> Vec<Difference> {
    let (Some(declared), Some(live)) =
        (pool.settings.get("Configurations"), live.settings.get("Configurations"))
    else {
        return Vec::new();
    };
    let path = format!("{}.Configurations", pool.field);
    Leaves::of(&path, declared)
        .unmet_by(&Leaves::of(&path, live))
        .into_iter()
        .take(MAX_PER_PROPERTY)
        .collect()
}

fn compare(
    names: &[&str],
    prefix: &str,
    declared: &Value,
    previous: Option<&Value>,
    live: &Value,
) -> Vec<Difference> {
    let differences = |name: &&str| {
        let leaves = |owner: &Value| Leaves::of(&format!("{prefix}{name}"), &owner[name]);
        match previous {
            Some(previous) if previous[name] == declared[name] => Vec::new(),
            Some(previous) => leaves(declared).edits_since(&leaves(previous), &leaves(live)),
            None => leaves(declared).unmet_by(&leaves(live)),
        }
    };
    names.iter().flat_map(|name| differences(name).into_iter().take(MAX_PER_PROPERTY)).collect()
}
