//! The address rule: where a request may go. It opens no socket.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use crate::Target;

/// Who chose the URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Trust {
    /// A tenant: the whole [`AddressPolicy`] applies.
    Guarded,
    /// The operator, or the user of a local command: any scheme, port and address but cloud
    /// metadata, and never through the proxy.
    Operator,
}

/// The operator's exceptions to "HTTPS to public addresses only".
#[derive(Clone, Debug, Default)]
pub struct AddressPolicy {
    /// Networks that may be reached although they are not public.
    pub allowed_networks: Vec<IpNet>,
    /// Inside those networks only, also permit `http://` and any port.
    pub allow_http: bool,
}

/// Why a request may not go somewhere. It names no address, so that a tenant cannot use it to read
/// the operator's internal DNS.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the host leads to a cloud metadata address")]
    Metadata,
    #[error("the host leads to {0} address, not a public one")]
    NotPublic(&'static str),
    #[error("the URL must start with https://")]
    PlainHttp,
    #[error("port {port} is not allowed; use port {}", either(allowed))]
    Port { port: u16, allowed: Vec<u16> },
}

fn either(ports: &[u16]) -> String {
    ports.iter().map(u16::to_string).collect::<Vec<_>>().join(" or ")
}

impl AddressPolicy {
    /// May `target` be called at `address`? `ports` are the contract's; none means any.
    pub fn admit(
        &self,
        address: IpAddr,
        target: &Target,
        ports: &[u16],
        trust: Trust,
    ) -> Result<(), Refusal> {
        let address = unwrap_ipv4(address);
        if METADATA.contains(&address) {
            return Err(Refusal::Metadata);
        }
        if trust == Trust::Operator {
            return Ok(());
        }
        if self.allowed_networks.iter().any(|network| network.contains(&address)) {
            if self.allow_http {
                return Ok(());
            }
        } else if let Some(purpose) = special_purpose(address) {
            return Err(Refusal::NotPublic(purpose));
        }
        check_scheme_and_port(target, ports)
    }

    /// Refuses, before DNS is asked, a scheme or port that no address could excuse.
    pub fn admit_url(&self, target: &Target, ports: &[u16], trust: Trust) -> Result<(), Refusal> {
        if trust == Trust::Operator || self.allow_http {
            return Ok(());
        }
        check_scheme_and_port(target, ports)
    }
}

fn check_scheme_and_port(target: &Target, ports: &[u16]) -> Result<(), Refusal> {
    if !target.is_https() {
        Err(Refusal::PlainHttp)
    } else if !ports.is_empty() && !ports.contains(&target.port()) {
        Err(Refusal::Port { port: target.port(), allowed: ports.to_vec() })
    } else {
        Ok(())
    }
}

/// An IPv4-mapped or NAT64 address is judged as the IPv4 address that it reaches.
fn unwrap_ipv4(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(v6) if NAT64.contains(&v6) => Ipv4Addr::from_bits(v6.to_bits() as u32).into(),
        other => other.to_canonical(),
    }
}

fn special_purpose(address: IpAddr) -> Option<&'static str> {
    match address {
        IpAddr::V4(v4) => SPECIAL_V4.iter().find(|(net, _)| net.contains(&v4)).map(|row| row.1),
        IpAddr::V6(v6) => (SPECIAL_V6.iter().find(|(net, _)| net.contains(&v6)).map(|row| row.1))
            .or((!GLOBAL_UNICAST.contains(&v6)).then_some("a reserved")),
    }
}

const fn v4(octets: [u8; 4], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::from_octets(octets), prefix)
}

const fn v6(first: u16, second: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), prefix)
}

const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);
const GLOBAL_UNICAST: Ipv6Net = v6(0x2000, 0, 3);

/// What IANA's special-purpose registry marks as not globally reachable, and multicast.
static SPECIAL_V4: [(Ipv4Net, &str); 15] = [
    (v4([0, 0, 0, 0], 8), "an unspecified"),
    (v4([10, 0, 0, 0], 8), "a private"),
    (v4([100, 64, 0, 0], 10), "a carrier-grade NAT"),
    (v4([127, 0, 0, 0], 8), "a loopback"),
    (v4([169, 254, 0, 0], 16), "a link-local"),
    (v4([172, 16, 0, 0], 12), "a private"),
    (v4([192, 0, 0, 0], 24), "a reserved"),
    (v4([192, 0, 2, 0], 24), "a documentation"),
    (v4([192, 88, 99, 0], 24), "a 6to4"),
    (v4([192, 168, 0, 0], 16), "a private"),
    (v4([198, 18, 0, 0], 15), "a benchmarking"),
    (v4([198, 51, 100, 0], 24), "a documentation"),
    (v4([203, 0, 113, 0], 24), "a documentation"),
    (v4([224, 0, 0, 0], 4), "a multicast"),
    (v4([240, 0, 0, 0], 4), "a reserved"),
];

/// The first match names the reason. All else outside [`GLOBAL_UNICAST`] is refused as well.
static SPECIAL_V6: [(Ipv6Net, &str); 10] = [
    (v6(0, 0, 128), "an unspecified"),
    (Ipv6Net::new_assert(Ipv6Addr::LOCALHOST, 128), "a loopback"),
    (v6(0x2001, 0, 32), "a Teredo"),
    (v6(0x2001, 0, 23), "a reserved"),
    (v6(0x2001, 0xdb8, 32), "a documentation"),
    (v6(0x2002, 0, 16), "a 6to4"),
    (v6(0x3fff, 0, 20), "a documentation"),
    (v6(0xfc00, 0, 7), "a private"),
    (v6(0xfe80, 0, 10), "a link-local"),
    (v6(0xff00, 0, 8), "a multicast"),
];

/// Where clouds hand a machine its credentials.
static METADATA: [IpAddr; 16] = [
    IpAddr::V4(Ipv4Addr::new(169, 254, 169, 254)), // most clouds
    IpAddr::V4(Ipv4Addr::new(169, 254, 170, 2)),   // AWS ECS
    IpAddr::V4(Ipv4Addr::new(169, 254, 170, 23)),  // AWS EKS
    IpAddr::V4(Ipv4Addr::new(169, 254, 0, 23)),    // Tencent
    IpAddr::V4(Ipv4Addr::new(169, 254, 42, 42)),   // Scaleway
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),   // Azure; it looks public
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)), // Alibaba
    IpAddr::V4(Ipv4Addr::new(192, 0, 0, 192)),     // Oracle
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)), // AWS
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)), // AWS EKS
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)), // Google
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0x42, 0, 0, 0, 0, 0, 0x42)), // Scaleway
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe)), // Oracle
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xa9fe, 0xa9fe, 0, 0, 0, 0, 1)), // Akamai
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0x100, 0, 0, 0, 0, 0x100, 0x200)), // Alibaba
    IpAddr::V6(Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0xa9fe, 0xa9fe)), // OpenStack
];
