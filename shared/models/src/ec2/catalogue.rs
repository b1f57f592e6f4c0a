//! What the region offers, and the faults that a test has ordered.

use serde_json::{Value, json};

use super::wire::{Input, Refusal};

const FCK_NAT_OWNER: &str = "568608671756";

#[derive(Clone)]
pub struct Catalogue {
    /// Names and types, in the order in which they are listed.
    pub zones: Vec<(String, &'static str)>,
    pub images: Vec<Value>,
    /// How many VPCs, internet gateways and addresses the account may have, each.
    pub quota: usize,
    /// The code with which the next NAT gateway fails.
    pub nat_failure: Option<String>,
    /// Why no instance can be launched.
    pub launch_failure: Option<String>,
}

impl Default for Catalogue {
    fn default() -> Self {
        // A Local Zone comes first both as listed and when sorted.
        let mut zones = vec![("us-east-1-atl-1a".to_owned(), "local-zone")];
        zones.extend(["c", "b", "e", "d"].map(|letter| (format!("us-east-1{letter}"), "availability-zone")));
        let mut catalogue =
            Self { zones, images: Vec::new(), quota: 5, nat_failure: None, launch_failure: None };
        for date in ["2026-07-01", "2026-01-01"] {
            catalogue.publish_images(date);
        }
        catalogue
    }
}

impl Catalogue {
    /// An image's id ends in its date, then `a64` for arm64 or `086` for x86_64.
    pub fn publish_images(&mut self, date: &str) {
        let day = date.replace('-', "");
        self.images.extend([("arm64", "a64"), ("x86_64", "086")].map(|(architecture, mark)| {
            json!({
                "imageId": format!("ami-{day}{mark}"),
                "name": format!("fck-nat-al2023-hvm-1.4.0-{day}-{architecture}-ebs"),
                "imageOwnerId": FCK_NAT_OWNER,
                "imageState": "available",
                "architecture": architecture,
                "rootDeviceName": "/dev/xvda",
                "creationDate": format!("{date}T00:00:00.000Z"),
            })
        }));
    }

    pub fn zones(&self) -> Value {
        let zone = |(name, kind): &(String, _)| json!({"zoneName": name, "zoneType": kind, "zoneState": "available"});
        json!({"availabilityZoneInfo": self.zones.iter().map(zone).collect::<Value>()})
    }

    pub fn instance_type(input: &Input) -> Result<Value, Refusal> {
        let name = input.need("InstanceType.1")?;
        let unknown =
            || Refusal::new("InvalidInstanceType", format!("The instance type {name} does not exist"));
        let processor = json!({"supportedArchitectures": [architecture(name).ok_or_else(unknown)?]});
        Ok(json!({"instanceTypeSet": [{"instanceType": name, "processorInfo": processor}]}))
    }

    pub fn can_run(&self, instance_type: &str, image: &str) -> bool {
        self.images
            .iter()
            .any(|one| one["imageId"] == image && one["architecture"].as_str() == architecture(instance_type))
    }
}

fn architecture(instance_type: &str) -> Option<&'static str> {
    match instance_type.split_once('.')? {
        ("t4g", "nano" | "micro" | "small") | ("c7gn", "medium") => Some("arm64"),
        ("t3", "nano" | "micro" | "small") => Some("x86_64"),
        _ => None,
    }
}
