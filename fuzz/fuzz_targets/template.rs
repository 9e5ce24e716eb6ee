//! The first line is a template, and the rest is text to read its values from.

#![no_main]

use lacre_signature::Template;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (source, text) = input.split_once('\n').unwrap_or((input, ""));
    let Ok(template) = source.parse::<Template>() else { return };
    assert_eq!(template.to_string(), source);
    for field in template.fields() {
        assert!(template.capture(text, field).is_none_or(|value| text.contains(value)));
    }
});
