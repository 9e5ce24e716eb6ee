//! The two languages say the same things, and the templates ask for nothing else.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use lacre_service::Problem;

fn text_below(folder: &Path) -> String {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: &Path| fs::read_to_string(path).unwrap();
    paths.map(|path| if path.is_dir() { text_below(&path) } else { read(&path) }).collect()
}

/// Each message's key, and the variables that it uses.
fn messages(language: &str) -> BTreeMap<String, BTreeSet<String>> {
    let (mut messages, mut key) = (BTreeMap::<_, BTreeSet<_>>::new(), "");
    let text = text_below(&Path::new("locales").join(language));
    for line in text.lines() {
        if line.starts_with(char::is_alphabetic) {
            key = line.split(' ').next().unwrap();
            assert!(messages.insert(key.to_owned(), [].into()).is_none(), "{key} is set twice");
        }
        for variable in line.split("{ $").skip(1) {
            messages.get_mut(key).unwrap().insert(variable.split(' ').next().unwrap().to_owned());
        }
    }
    messages
}

#[test]
fn both_languages_have_the_same_keys_and_variables() {
    assert_eq!(messages("en"), messages("es"));
}

#[test]
fn every_action_that_the_service_records_is_worded() {
    let (known, source) = (messages("en"), text_below(Path::new("../lacre-service/src")));
    let calls = source
        .split(['{', ';'])
        .filter(|code| code.contains(".record") || code.contains("edit_webhook"));
    let is_action = |text: &&str| text.contains('.') && !text.contains(' ');
    let actions = calls.flat_map(|call| call.split('"').skip(1).step_by(2).filter(is_action));
    let keys = actions.map(|action| format!("action-{}", action.replace('.', "-")));
    let (found, missing): (Vec<_>, Vec<_>) = keys.partition(|key| known.contains_key(key));
    assert!(found.len() > 15 && missing.is_empty(), "{missing:?}");
}

#[test]
fn every_message_that_a_template_names_exists() {
    let (known, templates) = (messages("en"), text_below(Path::new("templates")));
    let named = templates.split("say(\"").skip(1).map(|rest| rest.split('"').next().unwrap());
    let (found, missing): (Vec<_>, Vec<_>) = named.partition(|key| known.contains_key(*key));
    assert!(!found.is_empty() && missing.is_empty(), "{missing:?}");
}

#[test]
fn every_problem_is_worded_in_both_languages_from_values_that_are_not_english() {
    for language in ["en", "es"] {
        let known = messages(language);
        for (problem, values) in Problem::ALL {
            let used = known.get(&format!("error-{problem}"));
            for variable in used.unwrap_or_else(|| panic!("{problem} has no words in {language}")) {
                let is_given = values.contains(&variable.as_str()) && variable != "detail";
                assert!(is_given, "{problem} has no value {variable} for {language}");
            }
        }
    }
}

#[test]
fn no_spanish_error_is_the_english_one() {
    let errors = |language| fs::read_to_string(format!("locales/{language}/errors.ftl")).unwrap();
    let (english, spanish) = (errors("en"), errors("es"));
    let worded = |line: &&str| line.starts_with("error-") && !line.contains("= { error-");
    let copied: Vec<_> = spanish.lines().filter(worded).filter(|it| english.contains(it)).collect();
    assert_eq!(copied, [""; 0]);
}
