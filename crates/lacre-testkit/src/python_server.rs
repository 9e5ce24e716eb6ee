//! The remote control of a server in `python/servers`, which the Python tests use too.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, ChildStdout, Command, Stdio},
};

use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;

const HINT: &str = "the test tools are missing or broken: run scripts/test";

/// The helper removes its server when its input closes: on drop, or however this process ends.
pub(crate) struct PythonServer(Mutex<(Child, BufReader<ChildStdout>)>);

impl PythonServer {
    /// Makes the server from `options`, and reads its member `first`.
    pub fn start<T: DeserializeOwned>(
        (module, class): (&str, &str),
        options: impl Serialize,
        first: &str,
    ) -> (Self, T) {
        let kit = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut helper = Command::new(kit.join("../../.tools/python/bin/python"))
            .args(["-m", "servers", module, class])
            .current_dir(kit.join("python"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            // Out of reach of the terminal's Ctrl-C, so that it lives to clean up.
            .process_group(0)
            .spawn()
            .expect(HINT);
        let answers = BufReader::new(helper.stdout.take().expect("the output is piped"));
        let server = Self(Mutex::new((helper, answers)));
        let value = server.call(first, options);
        (server, value)
    }

    pub fn call<T: DeserializeOwned>(&self, name: &str, arguments: impl Serialize) -> T {
        let (helper, answers) = &mut *self.0.lock();
        let input = helper.stdin.as_mut().expect("the input is piped");
        input.write_all(format!("{}\n", json!([name, arguments])).as_bytes()).expect(HINT);
        let mut line = String::new();
        answers.read_line(&mut line).expect(HINT);
        let answer: Result<T, String> = serde_json::from_str(&line).expect(HINT);
        answer.unwrap_or_else(|error| panic!("{error}\nIf a tool is missing, run scripts/test"))
    }

    /// Reads a member, or calls it without arguments.
    pub fn ask<T: DeserializeOwned>(&self, name: &str) -> T {
        self.call(name, json!({}))
    }
}

impl Drop for PythonServer {
    fn drop(&mut self) {
        // `wait` closes the input first.
        let _ = self.0.get_mut().0.wait();
    }
}
