//! The address rule alone. Nothing here opens a socket.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use lacre_sender::{AddressPolicy, Trust, address::Refusal};
use proptest::prelude::*;

use crate::support::{allowing, seeded, target};

fn verdict(policy: &AddressPolicy, address: impl Into<IpAddr>) -> Result<(), Refusal> {
    policy.admit(address.into(), &target("https://hook.test"), &[], Trust::Guarded)
}

fn ip(address: &str) -> IpAddr {
    address.parse().unwrap()
}

fn nat64(address: Ipv4Addr) -> Ipv6Addr {
    Ipv6Addr::from_bits(0x64_ff9b << 96 | u128::from(address.to_bits()))
}

#[test]
fn special_ranges_are_refused_from_first_to_last_address_with_their_reason() {
    for (reason, addresses) in [
        ("an unspecified", "0.0.0.0 0.255.255.255 ::"),
        (
            "a private",
            "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 192.168.255.255",
        ),
        ("a private", "fc00:: fdff:ffff::1 ::ffff:10.0.0.1 64:ff9b::a00:1"),
        ("a carrier-grade NAT", "100.64.0.0 100.127.255.255"),
        ("a loopback", "127.0.0.0 127.255.255.255 ::1 ::ffff:7f00:1"),
        ("a link-local", "169.254.0.0 169.254.255.255 fe80:: febf::1"),
        (
            "a documentation",
            "192.0.2.0 192.0.2.255 198.51.100.0 198.51.100.255 203.0.113.0 203.0.113.255",
        ),
        ("a documentation", "2001:db8:: 2001:db8:ffff::1 3fff:: 3fff:fff::1"),
        ("a benchmarking", "198.18.0.0 198.19.255.255"),
        ("a multicast", "224.0.0.0 239.255.255.255 ff02::1"),
        ("a 6to4", "192.88.99.1 2002:7f00:1::"),
        ("a Teredo", "2001:: 2001:0:ffff::1"),
        ("a reserved", "192.0.0.0 192.0.0.255 240.0.0.0 255.255.255.255 2001:2::1 2001:1ff::1"),
        (
            "a reserved",
            "::7f00:1 ::ffff:0:7f00:1 64:ff9b:1::1 100::1 1fff::1 4000:: 5f00::1 fec0::1",
        ),
    ] {
        for address in addresses.split(' ') {
            assert_eq!(
                verdict(&AddressPolicy::default(), ip(address)),
                Err(Refusal::NotPublic(reason)),
                "{address}"
            );
        }
    }
}

#[test]
fn the_public_neighbours_of_special_ranges_are_permitted() {
    let addresses = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 \
        128.0.0.0 168.63.129.17 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 \
        192.0.3.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 \
        2001:200:: 2001:db9:: 2003:: 2a00::1 3fff:1000:: ::ffff:11.0.0.1 64:ff9b::b00:1";
    for address in addresses.split(' ') {
        assert_eq!(verdict(&AddressPolicy::default(), ip(address)), Ok(()), "{address}");
    }
}

#[test]
fn cloud_metadata_is_refused_inside_allowed_networks_and_to_the_operator() {
    let mut policy = allowing("0.0.0.0/0", true);
    policy.allowed_networks.push("::/0".parse().unwrap());
    let addresses = "169.254.169.254 169.254.170.2 168.63.129.16 100.100.100.200 192.0.0.192 \
        fd00:ec2::254 fd20:ce::254 fd00:a9fe:a9fe::1 fd00:100::100:200 \
        ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe";
    for address in addresses.split(' ') {
        for trust in [Trust::Guarded, Trust::Operator] {
            let verdict = policy.admit(ip(address), &target("https://hook.test"), &[], trust);
            assert_eq!(verdict, Err(Refusal::Metadata), "{address}");
        }
    }
}

#[test]
fn http_and_other_ports_need_both_the_flag_and_an_allowed_network() {
    let wrong_port = Err(Refusal::Port { port: 8443, allowed: vec![443] });
    for (allow_http, address, url, expected) in [
        (false, "10.1.0.1", "https://hook.test", Ok(())),
        (false, "10.1.0.1", "http://hook.test:443", Err(Refusal::PlainHttp)),
        (false, "10.1.0.1", "https://hook.test:8443", wrong_port.clone()),
        (true, "10.1.0.1", "http://hook.test:8080", Ok(())),
        (true, "10.2.0.1", "https://hook.test", Err(Refusal::NotPublic("a private"))),
        (true, "11.0.0.1", "https://hook.test", Ok(())),
        (true, "11.0.0.1", "http://hook.test", Err(Refusal::PlainHttp)),
        (true, "11.0.0.1", "https://hook.test:8443", wrong_port),
    ] {
        let verdict = allowing("10.1.0.0/16", allow_http).admit(
            ip(address),
            &target(url),
            &[443],
            Trust::Guarded,
        );
        assert_eq!(verdict, expected, "{allow_http} {address} {url}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_the_standard_library_knows_as_special_is_refused(
        first in prop::sample::select(&[10, 127, 169, 172, 192, 224, 239]),
        rest: [u8; 3],
    ) {
        let it = Ipv4Addr::new(first, rest[0], rest[1], rest[2]);
        if it.is_private() || it.is_loopback() || it.is_link_local() || it.is_multicast() {
            prop_assert!(verdict(&AddressPolicy::default(), it).is_err());
        }
    }

    #[test]
    fn wrapping_an_address_in_ipv6_never_changes_its_verdict(
        address: Ipv4Addr,
        network in prop::sample::select(&["::/0", "10.0.0.0/8", "128.0.0.0/1"]),
    ) {
        let policy = allowing(network, false);
        prop_assert_eq!(verdict(&policy, address.to_ipv6_mapped()), verdict(&policy, address));
        prop_assert_eq!(verdict(&policy, nat64(address)), verdict(&policy, address));
    }

    #[test]
    fn ipv6_outside_global_unicast_is_refused(bits: u128) {
        let permitted = verdict(&AddressPolicy::default(), Ipv6Addr::from_bits(bits)).is_ok();
        prop_assert!(!permitted || bits >> 125 == 1);
    }

    #[test]
    fn an_allowed_network_changes_the_verdict_of_its_own_addresses_only(address: Ipv4Addr) {
        let inside = (224..=227).contains(&address.octets()[0]);
        let expected = if inside { Ok(()) } else { verdict(&AddressPolicy::default(), address) };
        prop_assert_eq!(verdict(&allowing("224.0.0.0/6", true), address), expected);
    }
}
