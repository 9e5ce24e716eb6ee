use lacre_sender::{Target, check_header};
use proptest::prelude::*;

use crate::support::{SECRET, seeded, target};

#[test]
fn urls_are_normalised_as_people_paste_them() {
    for (typed, called) in [
        ("\u{feff} https://hook.test/a \r\n", "https://hook.test/a"),
        ("HTTPS://Host.Test./Path", "https://host.test/Path"),
        ("https://host.test.:443", "https://host.test/"),
        ("https://señal.test/año?q=a b", "https://xn--seal-hqa.test/a%C3%B1o?q=a%20b"),
        ("https://hook.test:8443?a=1#fragment", "https://hook.test:8443/?a=1"),
        ("https://hook.test#@other.test", "https://hook.test/"),
        (
            "https://hook.test/a/../%2e/b@c?it='s'&k[]=%zz",
            "https://hook.test/a/../%2e/b@c?it='s'&k[]=%zz",
        ),
        ("https://my_app.test/", "https://my_app.test/"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("https://[0:0::1]:8443/", "https://[::1]:8443/"),
    ] {
        assert_eq!(target(typed).as_str(), called);
    }
}

#[test]
fn a_bad_url_gets_a_sentence_that_names_the_cause_and_not_the_secret() {
    for (typed, cause) in [
        ("", "https://"),
        ("hook.test/s3cr3t", "https://"),
        ("ftp://hook.test/s3cr3t", "https://"),
        ("https://user:s3cr3t@hook.test/", "`headers`"),
        ("https:///s3cr3t", "empty host"),
        ("https://./s3cr3t", "host"),
        ("https://hook.test../s3cr3t", "host"),
        ("https://hook test/s3cr3t", "malformed"),
        ("https://*.test/s3cr3t", "host"),
        ("https://hook.test\\s3cr3t", "host"),
        ("https://hook.test:0/s3cr3t", "port"),
        ("https://hook.test:65536/s3cr3t", "port"),
        ("https://hook.test/s3cr3t\r\nHost: other", "line end"),
        ("https://hook.test/s3cr3t\0", "control character"),
    ] {
        let sentence = Target::parse(typed).unwrap_err().to_string();
        assert!(
            sentence.starts_with("URL rejected: ") && sentence.contains(cause),
            "{typed}: {sentence}"
        );
        assert!(!sentence.contains(SECRET), "{sentence}");
    }
}

#[test]
fn origin_and_debug_leave_out_the_path_and_query() {
    let target = target("https://Hook.test:8443/s3cr3t?s3cr3t");
    assert_eq!((target.host(), target.origin().as_str()), ("hook.test", "https://hook.test:8443"));
    assert_eq!(format!("{target:?}"), "Target(https://hook.test:8443/…)");
}

#[test]
fn a_custom_header_cannot_change_the_request_and_is_never_repeated() {
    assert_eq!(check_header("Authorization", "Bearer año\t1"), Ok(()));
    assert_eq!(check_header("x_api.key", ""), Ok(()));
    for (name, value, cause) in [
        ("X-Key", "s3cr3t\r\nHost: other", "line end"),
        ("X-Key", "s3cr3t\n", "line end"),
        ("X-Key", "s3cr3t\0", "control character"),
        ("X-Key", &SECRET.repeat(2000), "longer than 8192"),
        ("Authorization: s3cr3t", "", "name"),
        ("X-Key\r\nHost", SECRET, "name"),
        ("", SECRET, "name"),
        ("host", SECRET, "Host"),
        ("CONTENT-LENGTH", SECRET, "Content-Length"),
        ("Transfer-Encoding", SECRET, "cannot be set"),
        ("Connection", SECRET, "cannot be set"),
        ("Expect", SECRET, "cannot be set"),
    ] {
        let sentence = check_header(name, value).unwrap_err().to_string();
        assert!(sentence.contains(cause) && !sentence.contains(SECRET), "{name}: {sentence}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_stored_url_parses_to_itself_and_fits_a_request_line(
        typed in r"https?://[a-cA0-2xñ。%.:\[\]-]{1,8}([/?#]\PC{0,20})?",
    ) {
        if let Ok(parsed) = Target::parse(&typed) {
            prop_assert!(parsed.as_str().bytes().all(|byte| byte.is_ascii_graphic()));
            prop_assert_eq!(Target::parse(parsed.as_str()), Ok(parsed));
        }
    }

    #[test]
    fn a_valid_path_and_query_are_unchanged(resource in "/[a-zA-Z0-9._~!$&'()*+,;=:@/?%-]{0,40}") {
        let url = format!("https://hook.test{resource}");
        prop_assert_eq!(target(&url).as_str().to_owned(), url);
    }
}
