//! fck-nat: a group of one instance, which takes over a fixed interface and address as it boots.

use jiff::SignedDuration;
use serde_json::{Value, json};
use trueup_contract::{Cause, Change, Difference, Impact, Occasion, READ_LAG, Subject};

use super::action::{change, differ};
use super::build::Builder;
use super::live::{ANYWHERE, Detail, Group, Image, Interface, Observed, Role, Rule, State, Thing, instances};
use super::memory::Machine;
use super::part::{GROUP_TAG, LAUNCH_TAG, Purpose};
use super::spec::NatStrategy;
use super::{Action, Edit, Launch, Memory, Part, Recipe, Spec};

pub const IMAGE_OWNER: &str = "568608671756";
pub const IMAGE_NAMES: &str = "fck-nat-al2023-*";

/// IAM allows a role's name 64 characters.
const MAX_PREFIX_LENGTH: usize = 56;
const BOOT_PATIENCE: SignedDuration = SignedDuration::from_mins(10);

impl Memory {
    pub(super) fn nat_name(&self, part: Part) -> Option<&str> {
        self.nat_names.get(part.zone.unwrap_or(0)).map(String::as_str)
    }
}

impl Machine {
    pub fn suits(&self, spec: &Spec) -> bool {
        self.instance_type == spec.fck_nat_instance_type
            && spec.fck_nat_image_id.as_ref() == self.is_image_declared.then_some(&self.image)
    }
}

/// Pins the names and the image, and gives what stands against that.
pub fn pin(
    subject: &Subject<'_>,
    spec: &Spec,
    memory: &mut Memory,
    observed: &Observed,
) -> Option<Change<Action>> {
    if spec.nat_strategy != NatStrategy::FckNat {
        if !memory.parts.keys().any(|part| part.is_fck_nat()) {
            (memory.machine, memory.pinned_images) = Default::default();
        }
        return None;
    }
    for zone in memory.nat_names.len()..spec.nat_count() {
        memory.nat_names.push(format!("{}-nat-{zone}", subject.identity.generated_name(MAX_PREFIX_LENGTH)));
    }
    if memory.machine.as_ref().is_some_and(|machine| machine.suits(spec)) {
        return None;
    }
    // The region's offer is not read for a former declaration, whose machine is then unknown.
    let Some(architectures) = &observed.architectures else {
        memory.machine = None;
        return None;
    };
    let image = match choose_image(spec, memory, observed, architectures) {
        Ok(image) => image,
        Err((difference, why)) => return Some(difference.refused(why)),
    };
    let is_image_declared = spec.fck_nat_image_id.is_some();
    if !is_image_declared {
        memory.pinned_images.insert(image.architecture.clone(), image.id.clone());
    }
    memory.machine = Some(Machine {
        instance_type: spec.fck_nat_instance_type.clone(),
        image: image.id.clone(),
        is_image_declared,
        root_device: image.root_device.clone(),
    });
    None
}

fn choose_image<'a>(
    spec: &Spec,
    memory: &Memory,
    observed: &'a Observed,
    runnable: &[String],
) -> Result<&'a Image, (Difference, String)> {
    let (instance_type, region) = (&spec.fck_nat_instance_type, &observed.region);
    let refusal = |property, declared: &str, why| (Difference::new(property, "absent", declared), why);
    if runnable.is_empty() {
        return Err(refusal(
            "FckNatInstanceType",
            instance_type,
            format!("{region} has no instance type {instance_type}"),
        ));
    }
    let architectures = runnable.join(" or ");
    let fits = |image: &&Image| runnable.contains(&image.architecture);
    if let Some(id) = &spec.fck_nat_image_id {
        let why = match observed.images.iter().find(|image| image.id == *id) {
            Some(image) if fits(&image) => return Ok(image),
            Some(image) => {
                format!("{id} is for {}, but {instance_type} runs {architectures}", image.architecture)
            }
            None => format!("{region} has no image {id} that this account may use"),
        };
        return Err(refusal("FckNatImageId", id, why));
    }
    let is_running = |image: &Image| {
        observed
            .standing()
            .any(|thing| matches!(&thing.detail, Detail::Instance(live) if live.image == image.id))
    };
    let is_pinned = |image: &Image| memory.pinned_images.get(&image.architecture) == Some(&image.id);
    let preference = |image: &&'a Image| (is_pinned(image), is_running(image), &image.created, &image.id);
    observed.images.iter().filter(fits).max_by_key(preference).ok_or_else(|| {
        let why = format!("{region} has no {IMAGE_NAMES} image for {architectures}; give a FckNatImageId");
        refusal("FckNatImageId", IMAGE_NAMES, why)
    })
}

impl<'a> Builder<'a> {
    pub fn fck_nat_recipe(&self, part: Part) -> Option<Recipe> {
        let name = self.memory.nat_name(part)?.to_owned();
        let subnet = self.id(part.beside(Purpose::PublicSubnet));
        Some(match part.purpose {
            Purpose::NatSecurityGroup => Recipe::SecurityGroup { vpc: self.id(Purpose::Vpc)?, name },
            Purpose::NatInterface => {
                Recipe::Interface { subnet: subnet?, security_group: self.id(Purpose::NatSecurityGroup)? }
            }
            Purpose::NatRole => Recipe::Role { name },
            Purpose::NatInstanceProfile => Recipe::InstanceProfile { name },
            Purpose::NatLaunchTemplate => Recipe::LaunchTemplate(self.launch(part)?),
            _ => {
                let (template, version) = self.template_version(part)?;
                Recipe::Group { name, subnet: subnet?, template, version }
            }
        })
    }

    pub fn tend_fck_nat(&mut self, part: Part, thing: &'a Thing) {
        match &thing.detail {
            Detail::SecurityGroup { rules, .. } => self.tend_rules(part, thing, rules),
            Detail::Interface(interface) => self.tend_interface(part, thing, interface),
            Detail::Role(role) => self.tend_role(part, thing, role),
            Detail::InstanceProfile { roles } if !roles.contains(&thing.id) => {
                let add = || self.id(part.beside(Purpose::NatRole)).map(Edit::AddRole);
                let edit = roles.first().cloned().map(Edit::RemoveRole).or_else(add);
                self.correct(differ(part, "Role", roles.first(), &thing.id), &thing.id, edit);
            }
            Detail::LaunchTemplate { versions, .. } if self.template_version(part).is_none() => {
                let after = versions.iter().map(|(number, _)| *number).max().unwrap_or_default();
                let edit = self.launch(part).map(|launch| Edit::AddVersion { launch, after });
                self.correct(differ(part, "Version", Some(after), self.machine_text()), &thing.id, edit);
            }
            Detail::Group(group) => self.tend_group(part, thing, group),
            _ => {}
        }
    }

    fn launch(&self, part: Part) -> Option<Launch> {
        let machine = self.memory.machine.as_ref()?;
        Some(Launch {
            name: self.memory.nat_name(part)?.to_owned(),
            image: machine.image.clone(),
            root_device: machine.root_device.clone(),
            instance_type: machine.instance_type.clone(),
            security_group: self.id(Purpose::NatSecurityGroup)?,
            interface: self.id(part.beside(Purpose::NatInterface))?,
            address: self.id(part.beside(Purpose::NatInstanceAddress))?,
        })
    }

    fn machine_text(&self) -> String {
        let image = self.memory.machine.as_ref().map_or(IMAGE_NAMES, |machine| &machine.image);
        format!("{} on {image}", self.spec.fck_nat_instance_type)
    }

    /// Versions never change, so their description vouches for them. A copy by others comes later.
    fn template_version(&self, part: Part) -> Option<(String, i64)> {
        let template = self.inventory.seen(part.beside(Purpose::NatLaunchTemplate))?;
        let Detail::LaunchTemplate { versions, .. } = &template.detail else { return None };
        let digest = self.launch(part)?.digest();
        let (number, _) = versions.iter().filter(|(_, description)| *description == digest).min()?;
        Some((template.id.clone(), *number))
    }

    fn tend_rules(&mut self, part: Part, group: &Thing, rules: &[Rule]) {
        let wanted = [Rule::all_traffic(false, self.spec.cidr), Rule::all_traffic(true, ANYWHERE)];
        for rule in wanted.iter().filter(|rule| !rules.contains(rule)) {
            let setting = if rule.is_egress { "Egress" } else { "Ingress" };
            self.correct(
                differ(part, setting, None::<&str>, rule),
                &group.id,
                Some(Edit::Authorise(rule.clone())),
            );
        }
        for rule in rules.iter().filter(|rule| !rule.is_egress && !wanted.contains(rule)) {
            let difference = differ(part, &format!("Ingress[{rule}]"), Some("allowed"), "absent");
            self.correct_aside(difference, &group.id, Edit::Revoke(rule.clone()));
        }
    }

    fn tend_interface(&mut self, part: Part, thing: &Thing, interface: &Interface) {
        if interface.checks_source {
            let difference = differ(part, "SourceDestCheck", Some(true), false);
            self.correct(difference, &thing.id, Some(Edit::StopCheckingSource));
        }
        if let Some(group) =
            self.id(Purpose::NatSecurityGroup).filter(|id| !interface.security_groups.contains(id))
        {
            let difference =
                differ(part, "SecurityGroups", Some(interface.security_groups.join(",")), &group);
            let groups = interface.security_groups.iter().cloned().chain([group]).collect();
            self.correct(difference, &thing.id, Some(Edit::SetSecurityGroups(groups)));
        }
    }

    fn tend_role(&mut self, part: Part, thing: &Thing, role: &Role) {
        let wanted = self.launch(part).and_then(|launch| policy(&role.arn, &self.observed.region, &launch));
        if wanted.is_none() || wanted != role.policy {
            let live = role.policy.as_ref().map(|_| "other rights");
            self.correct(
                differ(part, "Policy", live, "what fck-nat needs"),
                &thing.id,
                wanted.map(Edit::PutPolicy),
            );
        }
    }

    fn tend_group(&mut self, part: Part, thing: &'a Thing, group: &Group) {
        let known_changes = self.findings.changes.len();
        let could_boot = self.has_what_it_needs(part);
        if group.size != [1; 3] {
            let [min, desired, max] = group.size;
            let difference = differ(part, "Size", Some(format!("{desired} ({min} to {max})")), 1);
            self.correct(difference, &thing.id, could_boot.then_some(Edit::ResizeToOne));
        }
        let is_late = self.has_come_back_outdated(part, thing);
        let cause = if is_late { Cause::Housekeeping } else { Cause::Declaration };
        let is_aimed = self.aim_group(part, thing, group, cause);

        let tags = self.layout.tags(part, self.subject, self.memory);
        let digest = self.launch(part).map(|launch| launch.digest());
        let mut is_rolling = false;
        for (live, instance) in instances(self.observed, &thing.id) {
            if digest.is_some() && live.tags.get(LAUNCH_TAG) != digest.as_ref() {
                let running = format!("{} ({} on {})", live.id, instance.instance_type, instance.image);
                let difference =
                    differ(part, "Instance", Some(running), format!("a new {}", self.machine_text()));
                let retire = (is_aimed && could_boot).then_some(Edit::Retire);
                self.findings
                    .changes
                    .push(change(difference, Impact::Disruptive, &live.id, retire).because(cause));
                is_rolling = is_late || self.edits_machine();
            }
            if !is_rolling {
                self.retag(&format!("{part}.Instance"), live, &tags);
            }
        }
        let is_tied = !is_rolling && self.tie_instance(part, thing);
        let is_changing =
            self.findings.changes.iter().skip(known_changes).any(|c| c.impact == Impact::Harmless);
        // Otherwise it waits for some other change, which may be one that is not permitted.
        if is_rolling && is_aimed && could_boot {
            self.findings.waits.push(format!("{part} is replacing its instance"));
        }
        self.watch_boot(part, group, !is_tied && !is_rolling && !is_changing);
    }

    /// Otherwise an outdated instance is drift, which a deploy may leave.
    fn edits_machine(&self) -> bool {
        let is_other = |previous: &Spec| {
            previous.fck_nat_instance_type != self.spec.fck_nat_instance_type
                || previous.fck_nat_image_id != self.spec.fck_nat_image_id
        };
        self.occasion != Occasion::Routine && self.previous.is_some_and(is_other)
    }

    /// A create that timed out can bring back a deleted group, with the machine of an earlier deploy.
    fn has_come_back_outdated(&self, part: Part, group: &Thing) -> bool {
        let Some(machine) = &self.memory.machine else { return false };
        let serving = self.memory.parts.get(&part).and_then(|known| known.serving.as_ref());
        self.subject.search_since.is_some()
            && !self.edits_machine()
            && instances(self.observed, &group.id).any(|(live, instance)| {
                live.tags.contains_key(LAUNCH_TAG)
                    && serving.is_none_or(|(id, _)| *id != live.id)
                    && (instance.instance_type != machine.instance_type || instance.image != machine.image)
            })
    }

    /// Gives whether the group launches what is declared.
    fn aim_group(&mut self, part: Part, thing: &Thing, group: &Group, cause: Cause) -> bool {
        let text =
            |template: &str, version: &str, subnet: &str| format!("{template} version {version} in {subnet}");
        let live = text(&group.template, &group.version, &group.subnets);
        let (wanted, edit) =
            match self.template_version(part).zip(self.id(part.beside(Purpose::PublicSubnet))) {
                Some(((template, version), subnet)) => (
                    text(&template, &version.to_string(), &subnet),
                    Some(Edit::LaunchFrom { subnet, template, version }),
                ),
                None => (self.machine_text(), None),
            };
        if live != wanted {
            let difference = differ(part, "LaunchTemplate", Some(&live), &wanted);
            self.findings.changes.push(change(difference, Impact::Harmless, &thing.id, edit).because(cause));
        }
        live == wanted
    }

    /// Gives whether an instance has the interface, or had it. A booting instance takes the address
    /// and the interface itself, and would hang if we did; we only restore what it has lost since.
    fn tie_instance(&mut self, part: Part, group: &'a Thing) -> bool {
        let now = self.subject.now;
        let (interface_part, address_part) =
            (part.beside(Purpose::NatInterface), part.beside(Purpose::NatInstanceAddress));
        let interface = self.inventory.seen(interface_part);
        let holder = interface.and_then(|thing| match &thing.detail {
            Detail::Interface(interface) => interface.instance.as_ref(),
            _ => None,
        });
        let Some(known) = self.memory.parts.get_mut(&part) else { return false };
        let expected = holder.or(known.serving.as_ref().map(|(id, _)| id));
        let running = instances(self.observed, &group.id).find(|(live, _)| Some(&live.id) == expected);
        let Some((live, instance)) = running.filter(|(live, _)| live.state == State::Up) else {
            return false;
        };
        known.serving.take_if(|(id, _)| *id != live.id);
        let (_, since) = known.serving.get_or_insert_with(|| (live.id.clone(), now));
        let is_settled = now.duration_since(*since) >= READ_LAG;

        if holder.is_none() {
            let edit = (is_settled && interface.is_some())
                .then(|| Edit::AttachInterface { instance: live.id.clone() });
            let difference = differ(interface_part, "Instance", None::<&str>, &live.id);
            self.correct(difference, interface.map_or("", |thing| &thing.id), edit);
        }
        if let Some(primary) = &instance.primary_interface {
            self.tie_address(address_part, primary, is_settled);
        }
        true
    }

    fn watch_boot(&mut self, part: Part, group: &Group, is_idle: bool) {
        let now = self.subject.now;
        let Some(known) = self.memory.parts.get_mut(&part) else { return };
        known.idle_since = is_idle.then(|| known.idle_since.unwrap_or(now));
        let Some(since) = known.idle_since else { return };
        let state = match &group.launch_failure {
            Some(cause) => format!("{part} cannot launch an instance: {cause}"),
            None => format!("no instance of {part} ({}) has attached the NAT interface", known.id),
        };
        if now.duration_since(since) >= BOOT_PATIENCE {
            self.findings.trouble = Some(state.clone());
        }
        self.findings.waits.push(state);
    }
}

/// The instance's primary interface is new at each launch, so it is known by the template's tag.
fn policy(role_arn: &str, region: &str, launch: &Launch) -> Option<Value> {
    let [_, partition, _, _, account, _] = role_arn.splitn(6, ':').collect::<Vec<_>>().try_into().ok()?;
    let arn = |kind: &str, id: &str| format!("arn:{partition}:ec2:{region}:{account}:{kind}/{id}");
    Some(json!({
        "Version": "2012-10-17",
        "Statement": [
            {
                "Effect": "Allow",
                "Action": ["ec2:AssociateAddress", "ec2:AttachNetworkInterface", "ec2:DisassociateAddress"],
                "Resource": [arn("elastic-ip", &launch.address), arn("network-interface", &launch.interface)],
            },
            {
                "Effect": "Allow",
                "Action": [
                    "ec2:AssociateAddress",
                    "ec2:AttachNetworkInterface",
                    "ec2:DisassociateAddress",
                    "ec2:ModifyNetworkInterfaceAttribute",
                ],
                "Resource": [arn("instance", "*"), arn("network-interface", "*")],
                "Condition": {"StringEquals": {format!("aws:ResourceTag/{GROUP_TAG}"): launch.name}},
            },
        ],
    }))
}
