//! Prints the verdict of the contract named on the command line for each call on standard input.
//! The test appends a module for each contract, and `verify`, which picks one.
#![deny(warnings)]

use std::collections::BTreeMap;

use http::{HeaderMap, HeaderName, HeaderValue};

#[derive(serde::Deserialize)]
struct Call {
    body: String,
    headers: BTreeMap<String, String>,
    given: Vec<String>,
    secrets: Vec<String>,
}

fn header((name, value): (&String, &String)) -> (HeaderName, HeaderValue) {
    (name.parse().unwrap(), HeaderValue::from_bytes(value.as_bytes()).unwrap())
}

fn main() {
    let contract = std::env::args().nth(1).unwrap();
    let judge = |call: &Call| {
        let headers: HeaderMap = call.headers.iter().map(header).collect();
        let secrets: Vec<&str> = call.secrets.iter().map(String::as_str).collect();
        verify(&contract, call.body.as_bytes(), &headers, &call.given, &secrets)
    };
    let calls: Vec<Call> = serde_json::from_reader(std::io::stdin()).unwrap();
    println!("{:?}", calls.iter().map(judge).collect::<Vec<_>>());
}
