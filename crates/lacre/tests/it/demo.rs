//! `lacre demo`, run outside the checkout.

use std::{net::TcpListener, process::Command};

use crate::{running::Running, support::*};

fn demo(site: &Site, flags: &str) -> Command {
    let mut command = site.command(&format!("demo {flags}"));
    command.env("TMPDIR", site.path(""));
    command
}

#[track_caller]
fn shell(script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).env("no_proxy", "*").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_tour_verifies_everything_and_leaves_nothing_even_when_the_usual_port_is_taken() {
    // If this fails, it is taken already.
    let _taken = TcpListener::bind("127.0.0.1:8420");
    let site = Site::new();
    let output = demo(&site, "--exit").output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(printed.matches("✓ verified").count(), 10, "{printed}");
    assert!(printed.contains("verified  503") && printed.contains("2 dead letters"), "{printed}");
    assert!(!printed.contains('\x1b'), "colours in a pipe");
    assert_eq!(site.list(""), [""; 0]);
}

#[test]
fn a_port_that_was_asked_for_is_not_swapped_for_another() {
    let (site, taken) = (Site::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    site.refused(&format!("demo --listen {}", taken.local_addr().unwrap()), "cannot listen");
}

#[test]
fn what_it_invites_one_to_try_works() {
    let site = Site::new();
    let mut demo = Running::start(demo(&site, "--listen 127.0.0.1:0"));
    let invitation = demo.read_until("Ctrl-C stops");
    let link = invitation.split_whitespace().find(|word| word.contains("token=")).unwrap();
    let jar = Site::new();
    let portal = shell(&format!("curl -fsSL -c '{}' '{link}'", jar.path("cookies").display()));
    assert!(portal.contains("Archive") && portal.contains("Sales"), "{portal}");

    let script =
        &invitation[invitation.find("export").unwrap()..invitation.rfind("Requests").unwrap()];
    shell(script);
    let arrivals: String = (0..3).map(|_| demo.read_until("✓ verified  200")).collect();
    for expected in ["document.signed", "envelope.expired", "envelope.voided"] {
        assert!(arrivals.contains(expected), "{arrivals}");
    }
    assert_eq!(demo.interrupt().0, Some(0));
    assert_eq!(site.list(""), [""; 0]);
}
