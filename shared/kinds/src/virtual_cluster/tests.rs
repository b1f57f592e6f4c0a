use jiff::SignedDuration;
use serde_json::{Value, json};
use trueup_contract::{Condition, Remedy};

use super::*;
use crate::testing::{Scene, read, shown};

fn properties(namespace: &str) -> Value {
    json!({"Name": "spark", "ContainerProvider": {"Id": "analytics", "Info": {"EksInfo": {"Namespace": namespace}}}})
}

fn spec(namespace: &str) -> Spec {
    read::<VirtualCluster>(properties(namespace)).unwrap()
}

fn live(id: &str, state: &str, tags: Tags) -> Live {
    let (name, eks_cluster, namespace) = ("spark".into(), "analytics".into(), "emr".into());
    Live { id: id.into(), state: state.into(), name, eks_cluster, namespace, tags, ..Live::default() }
}

fn knowing(id: &str) -> Memory {
    Memory { id: Some(id.into()), ..Memory::default() }
}

fn plan_for(scene: &Scene, spec: &Spec, cluster: Live) -> Plan<Memory, Action> {
    let memory = knowing(&cluster.id);
    VirtualCluster::plan(scene.situation(spec, memory, Observed { by_id: Some(cluster), nearby: vec![] }))
}

fn plan_among(scene: &Scene, spec: &Spec, nearby: Vec<Live>) -> Plan<Memory, Action> {
    VirtualCluster::plan(scene.situation(spec, Memory::default(), Observed { by_id: None, nearby }))
}

#[test]
fn a_bad_namespace_is_refused_with_its_path() {
    let error = read::<VirtualCluster>(properties("Emr_")).unwrap_err();
    assert!(error.starts_with("ContainerProvider.Info.EksInfo.Namespace: must be lowercase"), "{error}");
}

#[test]
fn a_cluster_is_in_the_way_where_it_was_seen_and_not_where_it_is_declared() {
    let memory = Memory { place: Some(("analytics".into(), "seen".into())), ..knowing("a1") };
    let collides = |namespace| VirtualCluster::collides(&spec("declared"), &memory, &spec(namespace));
    assert_eq!((collides("seen"), collides("declared")), (true, false));
}

#[test]
fn an_untouched_cluster_needs_nothing() {
    let scene = Scene::default();
    let plan = plan_for(&scene, &spec("emr"), live("a1", "RUNNING", scene.identity.tags()));
    assert_eq!((plan.condition, plan.changes), (Condition::Ready, vec![]));
}

#[test]
fn an_imported_declaration_differs_by_nothing_but_our_tags() {
    let cluster = Live {
        node_label: Some("spark".into()),
        session_enabled: true,
        limits: Limits { max_concurrent_job_runs: Some(5), max_in_queue_job_runs: None },
        ..live("a1", "RUNNING", Tags::new())
    };
    let imported = read::<VirtualCluster>(cluster.properties()).unwrap();
    let plan = plan_for(&Scene::default(), &imported, cluster);
    let fields: Vec<_> = plan.changes.iter().map(|change| change.difference.field.as_str()).collect();
    assert_eq!(fields, ["Tags.trueup:incarnation,trueup:installation,trueup:resource"]);
}

#[test]
fn a_new_namespace_replaces() {
    let scene = Scene::default();
    let plan = plan_for(&scene, &spec("other"), live("a1", "RUNNING", scene.identity.tags()));
    assert_eq!(shown(&plan.changes), ["ContainerProvider.Info.EksInfo.Namespace: emr -> other"]);
    assert_eq!(plan.changes[0].remedy, Remedy::Replace);
}

#[test]
fn a_cluster_whose_reply_was_lost_is_found_by_its_tags() {
    let scene = Scene::default();
    let plan = plan_among(&scene, &spec("emr"), vec![live("a1", "RUNNING", scene.identity.tags())]);
    assert_eq!((plan.memory.id.as_deref(), plan.changes), (Some("a1"), vec![]));
}

#[test]
fn a_predecessor_of_the_same_name_is_not_mistaken_for_the_successor() {
    let mut scene = Scene::default();
    let predecessor = live("a1", "RUNNING", scene.identity.tags());
    scene.identity.incarnation = "ffff".into();
    let plan = plan_among(&scene, &spec("other"), vec![predecessor]);
    assert_eq!(plan.changes[0].action(), Some(&Action::Create { name: "spark".into() }));
    assert_eq!(plan.changes.len(), 1);
}

#[test]
fn a_taken_namespace_names_the_occupant_and_adopt() {
    let plan = plan_among(&Scene::default(), &spec("emr"), vec![live("b2", "RUNNING", Tags::new())]);
    let Remedy::Refuse(why) = &plan.changes[0].remedy else { panic!("{plan:?}") };
    assert!(why.contains("b2 (spark, not managed by trueup)") && why.contains("`Adopt: b2`"), "{why}");
}

#[test]
fn a_namespace_being_vacated_is_waited_for() {
    let plan = plan_among(&Scene::default(), &spec("emr"), vec![live("b2", "TERMINATING", Tags::new())]);
    assert_eq!(plan.changes[0].remedy, Remedy::Later);
}

#[test]
fn not_found_means_missing_only_once_the_cluster_has_had_time_to_appear() {
    let (scene, spec) = (Scene::default(), spec("emr"));
    let condition = |age| {
        let memory = Memory { created_at: Some(scene.now - SignedDuration::from_secs(age)), ..knowing("a1") };
        VirtualCluster::plan(scene.situation(&spec, memory, Observed::default())).condition
    };
    assert!(matches!(condition(5), Condition::Working { .. }));
    assert!(matches!(condition(600), Condition::Missing(_)));
}

#[test]
fn an_arrested_cluster_is_present_and_needs_a_person() {
    let scene = Scene::default();
    let plan = plan_for(&scene, &spec("emr"), live("a1", "ARRESTED", scene.identity.tags()));
    assert!(matches!(plan.condition, Condition::Degraded(_)) && plan.changes.is_empty());
}

#[test]
fn what_another_installation_has_taken_is_neither_changed_nor_deleted() {
    let (scene, spec) = (Scene::default(), spec("emr"));
    let theirs = live("a1", "RUNNING", Tags::from([("trueup:installation".into(), "other".into())]));
    assert!(
        matches!(plan_for(&scene, &spec, theirs.clone()).changes[..], [ref only] if only.action().is_none())
    );
    let observed = Observed { by_id: Some(theirs), nearby: vec![] };
    let removal =
        VirtualCluster::plan_removal(scene.situation(&spec, knowing("a1"), observed), Removal::Destroy);
    assert_eq!(removal.changes, []);
}
