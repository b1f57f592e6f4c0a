//! Keeps traffic on its way: default routes, each subnet's table, and the endpoint for S3.

use trueup_contract::Impact;

use super::build::{Builder, change, differ};
use super::live::{Route, RouteTable, Thing};
use super::part::Purpose;
use super::spec::NatStrategy;
use super::{Class, Edit, Part};

impl Builder<'_> {
    pub fn tend_table(&mut self, part: Part, thing: &Thing, table: &RouteTable) {
        let route = table.default_route();
        let Some((target, provider)) = self.way_out(part) else {
            return route.into_iter().for_each(|route| self.close(part, thing, route));
        };
        let target_id = self.id(target);
        let is_aimed = route.is_some_and(|route| Some(&route.target) == target_id.as_ref());
        if is_aimed && route.is_some_and(|route| !route.is_blackhole) {
            return;
        }
        // A route to the right target recovers with that target, so it is only waited for.
        let can_switch = !is_aimed && self.findings.whole.contains(&provider);
        let edit = target_id.clone().filter(|_| can_switch);
        let edit = edit.map(|target| Edit::SetDefaultRoute { target, replace: route.is_some() });
        let wanted = target_id.unwrap_or_else(|| target.to_string());
        self.correct(differ(part, "DefaultRoute", route.map(describe), wanted), &thing.id, edit);
    }

    /// The target of a table's default route, and the part that must be whole for it to carry traffic.
    fn way_out(&self, table: Part) -> Option<(Part, Part)> {
        let zone = table.zone.filter(|_| self.spec.nat_per_zone).unwrap_or(0);
        match (table.purpose, self.spec.nat_strategy) {
            (Purpose::PublicRouteTable, _) => Some([Purpose::InternetGateway.into(); 2].into()),
            (_, NatStrategy::Managed) => Some([Purpose::NatGateway.in_zone(zone); 2].into()),
            (_, NatStrategy::FckNat) => {
                Some((Purpose::NatInterface.in_zone(zone), Purpose::NatGroup.in_zone(zone)))
            }
            (_, NatStrategy::None) => None,
        }
    }

    /// Without a NAT, a default route may still lead to a transit gateway or an appliance of others.
    fn close(&mut self, part: Part, table: &Thing, route: &Route) {
        let is_our_nat = self.memory.parts.iter().any(|(part, known)| {
            known.id == route.target && matches!(part.class(), Class::NatGateway | Class::Interface)
        });
        if is_our_nat || ["igw-", "nat-"].iter().any(|prefix| route.target.starts_with(prefix)) {
            let impact = if is_our_nat { Impact::Disruptive } else { Impact::Harmless };
            let difference = differ(part, "DefaultRoute", Some(describe(route)), "absent");
            self.findings.changes.push(change(difference, impact, &table.id, Some(Edit::DeleteDefaultRoute)));
        }
    }

    pub fn tend_association(&mut self, part: Part, subnet: &Thing) {
        let table = self.layout.table_of(part);
        let table_id = self.id(table);
        let current = self.observed.table_of(&subnet.id);
        let edit = match current {
            Some((current, ..)) if Some(&current.id) == table_id.as_ref() => return,
            // A subnet leaves a table that works only for another that does.
            Some((.., association)) => self
                .whole_id(table)
                .map(|_| Edit::TakeOverAssociation { association: association.to_owned() }),
            None => table_id.as_ref().map(|_| Edit::AssociateTable { subnet: subnet.id.clone() }),
        };
        let wanted = table_id.unwrap_or_else(|| table.to_string());
        self.correct(
            differ(part, "RouteTable", current.map(|(table, ..)| &table.id), &wanted),
            &wanted,
            edit,
        );
    }

    pub fn tend_endpoint(&mut self, part: Part, endpoint: &Thing) {
        let tables = self.tables_without_s3();
        if !tables.is_empty() {
            let difference = differ(part, "RouteTables", None::<&str>, tables.join(","));
            self.correct(difference, &endpoint.id, Some(Edit::AddEndpointTables(tables)));
        }
    }

    /// A table can have one endpoint for a service, so one that others provide will do.
    pub fn tables_without_s3(&self) -> Vec<String> {
        let skips_public = self.memory.is_adopted(Purpose::S3Endpoint.into());
        let tables = self.layout.parts.iter().filter(|part| {
            part.class() == Class::RouteTable && !(skips_public && part.purpose == Purpose::PublicRouteTable)
        });
        let is_served =
            |table: &String| self.observed.s3_endpoints().any(|(_, tables)| tables.contains(table));
        tables.filter_map(|table| self.id(*table)).filter(|table| !is_served(table)).collect()
    }
}

fn describe(route: &Route) -> String {
    format!("{}{}", route.target, if route.is_blackhole { " (blackhole)" } else { "" })
}
