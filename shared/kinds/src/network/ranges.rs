//! Address ranges: which are valid, and where subnets go by default.

use ipnet::Ipv4Net;

pub const MAX_ZONES: usize = 8;

const LARGEST_PREFIX: u8 = 16;
const SMALLEST_PREFIX: u8 = 28;
const RESERVED: [&str; 4] = ["0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Public,
    Private,
}

impl Tier {
    pub const BOTH: [Self; 2] = [Self::Public, Self::Private];

    pub fn property(self) -> &'static str {
        match self {
            Self::Public => "PublicSubnetCidrs",
            Self::Private => "PrivateSubnetCidrs",
        }
    }
}

pub fn check(text: &str) -> Result<(), String> {
    let range: Ipv4Net = text.parse().map_err(|_| "is not an IPv4 range such as 10.0.0.0/16".to_owned())?;
    if !(LARGEST_PREFIX..=SMALLEST_PREFIX).contains(&range.prefix_len()) {
        return Err(format!("is a /{}; AWS allows /16 to /28", range.prefix_len()));
    }
    if range != range.trunc() {
        return Err(format!("does not start at the beginning of its range; did you mean {}?", range.trunc()));
    }
    match RESERVED.iter().find(|reserved| reserved.parse().is_ok_and(|reserved| overlap(reserved, range))) {
        Some(reserved) => Err(format!("lies in {reserved}, which AWS does not allow in a VPC")),
        None => Ok(()),
    }
}

pub fn overlap(one: Ipv4Net, other: Ipv4Net) -> bool {
    one.contains(&other) || other.contains(&one)
}

/// A subnet's place depends on nothing but its own zone, so adding a zone moves none.
pub fn carve(vpc: Ipv4Net, tier: Tier, zone: usize) -> Option<Ipv4Net> {
    if vpc.prefix_len() == LARGEST_PREFIX {
        return vpc.subnets(24).ok()?.nth(zone + if tier == Tier::Public { 1 } else { 10 });
    }
    let blocks: Vec<_> = vpc.subnets((vpc.prefix_len() + 4).min(SMALLEST_PREFIX)).ok()?.collect();
    let (public, private) = blocks.split_at(blocks.len() / 2);
    public.get(zone).zip(private.get(zone)).map(|(public, private)| match tier {
        Tier::Public => *public,
        Tier::Private => *private,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn carved(vpc: &str, zones: usize) -> Vec<Ipv4Net> {
        let of_tier = |tier| (0..zones).filter_map(move |zone| carve(vpc.parse().unwrap(), tier, zone));
        Tier::BOTH.into_iter().flat_map(of_tier).collect()
    }

    #[test]
    fn a_slash_16_gets_slash_24s_from_1_and_from_10() {
        let ranges: Vec<_> = carved("10.7.0.0/16", 2).iter().map(ToString::to_string).collect();
        assert_eq!(ranges, ["10.7.1.0/24", "10.7.2.0/24", "10.7.10.0/24", "10.7.11.0/24"]);
    }

    #[test]
    fn every_subnet_is_valid_lies_inside_the_vpc_and_overlaps_no_other() {
        for prefix in LARGEST_PREFIX..=SMALLEST_PREFIX {
            let vpc = format!("10.0.16.0/{prefix}").parse::<Ipv4Net>().unwrap().trunc();
            let ranges = carved(&vpc.to_string(), MAX_ZONES);
            assert_eq!(ranges.len(), [16, 8, 4, 2, 0][usize::from(prefix.saturating_sub(24))], "{vpc}");
            for (index, range) in ranges.iter().enumerate() {
                assert!(vpc.contains(range) && check(&range.to_string()).is_ok(), "{range} in {vpc}");
                assert!(!ranges[..index].iter().any(|other| overlap(*other, *range)), "{range} in {vpc}");
            }
        }
    }
}
