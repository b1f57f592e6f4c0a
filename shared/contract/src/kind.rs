//! The pure half of a resource type.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::properties::{Field, Problems};
use crate::tags::{self, TagChanges, Tags};
use crate::{
    Bounds, Change, Difference, Identity, Plan, Profile, READ_LAG, SETTLING, Service, Signal, WaitFor, edit,
};

pub trait Kind: Send + Sync + 'static {
    const PROFILE: Profile;

    /// A declaration, deserialised from the normalised [`Kind::fields`]. It is stored as it
    /// serialises, defaults included, so that a later release's defaults change nothing.
    type Spec: Serialize + DeserializeOwned + Send + Sync;
    /// What one incarnation carries between steps: ids, pinned choices, scaling levels. It is
    /// stored with every step, so it is small and holds no secret.
    type Memory: Default + Serialize + DeserializeOwned + Send + Sync;
    type Observed: Clone + Send;
    /// One write to the cloud.
    type Action: Send + 'static;
    /// What a write's reply leaves to remember.
    type Receipt: Send + 'static;

    /// The type's own properties. Those that every type has are added by its profile.
    fn fields() -> Vec<Field>;

    /// Checks what the fields cannot check one by one. `tags` are the stack's and the user's.
    fn check(spec: &Self::Spec, tags: &Tags, bounds: &Bounds, problems: &mut Problems);

    /// Lists every difference from the declaration. The engine decides which may be acted on and
    /// applies those together, so an action that depends on another waits as [`crate::Remedy::Later`].
    ///
    /// In a deploy the former declaration is planned too, and what both plans list is drift. So each
    /// value that can drift by itself needs a change of its own, whose action writes only that value.
    fn plan(situation: Situation<'_, Self>) -> Plan<Self::Memory, Self::Action>;

    /// Plans the end of an incarnation, which may be half built or never begun. The end is reached
    /// when the plan has no changes and its condition is not `Working`.
    fn plan_removal(situation: Situation<'_, Self>, removal: Removal) -> Plan<Self::Memory, Self::Action>;

    /// The edits that replace the resource, going by the declarations alone, for when it is missing.
    fn replacing_edits(previous: &Self::Spec, spec: &Self::Spec) -> Vec<Difference> {
        edit::replacing_edits(&Self::fields(), &serde_json::json!(previous), &serde_json::json!(spec))
    }

    fn remember(memory: &mut Self::Memory, receipt: Self::Receipt, now: Timestamp);

    /// Says whether an action makes something that could be duplicated or leaked.
    fn creation(_action: &Self::Action) -> Option<Creation> {
        None
    }

    /// Folds `other` into `action` if the two belong in one call, and otherwise hands it back.
    fn merge(_action: &mut Self::Action, other: Self::Action) -> Option<Self::Action> {
        Some(other)
    }

    /// Whether an incarnation must be deleted before `other` can be built. Its memory outranks its
    /// spec, since a rollback cannot always make the two agree.
    fn collides(_spec: &Self::Spec, _memory: &Self::Memory, _other: &Self::Spec) -> bool {
        false
    }

    /// What a recreated resource keeps from the one that went missing.
    fn inherit(_memory: Self::Memory) -> Self::Memory {
        Self::Memory::default()
    }

    /// What a resource that is taken back keeps from before its release.
    fn take_back(_released: Self::Memory) -> Self::Memory {
        Self::Memory::default()
    }

    /// Brings over what the incarnation that has been serving knows. It is called before each plan,
    /// until this one serves.
    fn take_over(_memory: &mut Self::Memory, _predecessor: &Self::Memory) {}

    /// Adapts a removal to the incarnation that stays. It is called before each plan of the removal.
    fn give_way(_spec: &mut Self::Spec, _memory: &mut Self::Memory, _heir: (&Self::Spec, &Self::Memory)) {}

    /// Declared values, such as passwords, to blank out should a cloud error quote them.
    fn sensitive(_spec: &Self::Spec) -> Vec<String> {
        Vec::new()
    }

    /// Whether a cloud id has the form of this type's ids.
    fn recognises(_cloud_id: &str) -> bool {
        false
    }
}

/// An action that creates `part` of a resource. The engine saves the intent first, and after an
/// unknown outcome sets [`Subject::search_since`] for a day.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Creation {
    pub part: String,
    /// Whether a client token or a unique name makes a repeat harmless. If not, the engine lets
    /// [`crate::SETTLING`] pass before it tries again.
    pub repeatable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
pub enum Removal {
    /// Delete everything that this incarnation owns, twins included.
    Destroy,
    /// Take off trueup's own tags and leave the resource running. Twins are still removed.
    Release,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Deploy,
    /// A return to an earlier declaration, after an update that failed or was rolled back. For a
    /// removal: the deploy that brought the resource is being undone, so no stack has accepted it.
    Rollback,
    /// A person has asked for the resource to be built again, however it ended.
    Recreation,
    /// A check, an event or a scale request: nobody is deploying.
    Routine,
}

/// The incarnation that a step is about.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub identity: &'a Identity,
    /// The stack's tags and the user's, without trueup's own.
    pub tags: &'a Tags,
    /// Tag keys that earlier declarations set, and that may therefore be removed.
    pub former_tag_keys: &'a [String],
    /// Tag keys that the deploy under way edits.
    pub edited_tag_keys: &'a [String],
    /// The cloud id of the resource, if it was or is being adopted rather than created.
    pub adopted: Option<&'a str>,
    /// Other ids that it answers to: those that its stack's `Ref` may give, and that of a rotation's predecessor.
    pub aliases: &'a [String],
    /// Whether an adoption is still to be completed, so that the resource may lack our tags.
    pub adopting: bool,
    /// Set while a create sent at or after this time may have made something whose id we never
    /// learnt. The driver must then search by tag, and the planner keeps one and removes twins.
    /// That create may have been for an earlier declaration, so the search cannot go by this one alone.
    pub search_since: Option<Timestamp>,
    pub wait_for: WaitFor,
    pub service: Service,
    /// Whether the plan is only for a person to read. Nothing of it is stored or logged, so it may show more.
    pub is_preview: bool,
    pub now: Timestamp,
}

impl Subject<'_> {
    /// The declared tags with trueup's own.
    pub fn wanted_tags(&self) -> Tags {
        self.tags.clone().into_iter().chain(self.identity.tags()).collect()
    }

    pub fn tag_changes(&self, observed: &Tags) -> TagChanges {
        self.tag_changes_towards(observed, &self.wanted_tags())
    }

    pub fn tag_changes_towards(&self, observed: &Tags, wanted: &Tags) -> TagChanges {
        TagChanges::between(observed, wanted, self.former_tag_keys).apart_from(self.edited_tag_keys)
    }

    /// The refusal to touch a resource whose tags give it to another installation. Within one
    /// installation the engine's claim settles who holds it.
    pub fn other_installation<A>(&self, observed: &Tags) -> Option<Change<A>> {
        let (theirs, ours) = (observed.get(tags::INSTALLATION)?, &self.identity.installation);
        (theirs != ours).then(|| {
            let refusal =
                Difference::new(format!("Tags.{}", tags::INSTALLATION), theirs, ours).refused(format!(
                    "it is {}; run `trueup release --installation {theirs}` on it first",
                    tags::describe_owner(observed)
                ));
            // No edit can be made to it, so every deploy is refused.
            Change { is_edit: true, ..refusal }
        })
    }

    /// Whether something created at this time may still be invisible to reads.
    pub fn is_settling(&self, created_at: Option<Timestamp>) -> bool {
        created_at.is_some_and(|created_at| self.now.duration_since(created_at) < SETTLING)
    }

    /// Whether reads may not yet show a write that was planned at this time.
    pub fn may_not_show(&self, planned_at: Option<Timestamp>) -> bool {
        planned_at.is_some_and(|planned_at| self.now.duration_since(planned_at) < READ_LAG * 2)
    }
}

/// Everything that a plan may depend on.
pub struct Situation<'a, K: Kind + ?Sized> {
    pub subject: Subject<'a>,
    pub occasion: Occasion,
    pub spec: &'a K::Spec,
    /// The declaration that a deploy or a rollback is leaving for `spec`.
    /// It settles changes to fixed properties that the cloud does not read back.
    pub previous: Option<&'a K::Spec>,
    pub memory: K::Memory,
    pub observed: K::Observed,
    /// What has arrived since the last plan, oldest first. None of it is delivered twice.
    pub signals: &'a [Signal],
}
