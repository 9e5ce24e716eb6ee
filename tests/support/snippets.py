"""Runs the verification code of the portal's guide, exactly as the page shows it."""

import html
import json
import re
import runpy
import shutil
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

import httpx

from servers.support import ROOT, tool
from support.api import Tenant

LANGUAGES = ("Node", "Python", "Rust")
CRATE = ROOT / ".tools/cache/guide"
MANIFEST = """[workspace]

[package]
name = "judge"
edition = "2024"

[profile.dev]
debug = false

[dependencies]
serde = { version = "1", features = ["derive"] }
serde_json = "1"
"""


@dataclass(frozen=True)
class Call:
    """The arguments of `verify`. `given` are the signed values that no header carries."""

    body: str
    headers: dict[str, str]
    given: list[str]
    secrets: list[str]


def guide_code(tenant: Tenant) -> dict[str, str]:
    """The code on the tenant's guide page, by language."""
    with httpx.Client(follow_redirects=True, trust_env=False) as browser:
        home = browser.get(tenant.portal_link()).raise_for_status()
        [link, *_] = re.findall(r'href="([^"]*/guide)"', home.text)
        page = browser.get(home.url.join(html.unescape(link))).raise_for_status().text
    blocks = [html.unescape(code) for code in re.findall(r"<pre[^>]*>\n?([^<]*)</pre>", page)]
    found = [code for code in blocks if re.search(r"(function|def|fn) verify\(", code)]
    return dict(zip(LANGUAGES, found, strict=True))


def named_crates(rust: str) -> dict[str, str]:
    """What the first line tells the reader to add, with versions."""
    return dict(re.findall(r"(\S+)@(\S+)", rust.splitlines()[0]))


class Snippets:
    """Every contract's code, ready to run. `given` counts the further parameters of each."""

    def __init__(
        self, folder: Path, code: dict[str, dict[str, str]], given: dict[str, int]
    ) -> None:
        self.code, self._folder = code, folder
        for contract, by_language in code.items():
            (folder / f"{contract}.mjs").write_text(by_language["Node"])
            (folder / f"{contract}.py").write_text(by_language["Python"])
        self._compile({contract: each["Rust"] for contract, each in code.items()}, given)

    def _compile(self, rust: dict[str, str], given: dict[str, int]) -> None:
        (CRATE / "src").mkdir(parents=True, exist_ok=True)
        modules = arms = ""
        crates: dict[str, str] = {}
        for contract, code in rust.items():
            module = contract.replace("-", "_")
            (CRATE / f"src/{module}.rs").write_text(code)
            crates |= named_crates(code)
            values = "".join(f"&given[{index}], " for index in range(given[contract]))
            modules += f"mod {module};\n"
            arms += f'"{contract}" => {module}::verify(body, headers, {values}secrets),\n'
        (CRATE / "src/main.rs").write_text(
            f"""{(ROOT / "tests/guide/judge.rs").read_text()}{modules}
            fn verify(
                name: &str, body: &[u8], headers: &HeaderMap, given: &[String], secrets: &[&str]
            ) -> bool {{
                match name {{ {arms} _ => panic!("no contract {{name}}") }}
            }}"""
        )
        wanted = "".join(f'{name} = "{version}"\n' for name, version in crates.items())
        (CRATE / "Cargo.toml").write_text(MANIFEST + wanted)
        # With Lacre's own versions, everything is already downloaded.
        shutil.copy(ROOT / "Cargo.lock", CRATE)
        subprocess.run(
            ["cargo", "build", "--offline", "--target-dir=target"], cwd=CRATE, check=True
        )

    def judge(self, contract: str, calls: list[Call]) -> dict[str, list[bool]]:
        """Each language's verdicts. A crash in any of them raises."""

        def run(*command: str | Path) -> list[bool]:
            text = json.dumps([asdict(call) for call in calls])
            return list(json.loads(subprocess.check_output(command, input=text, text=True)))

        verify = runpy.run_path(str(self._folder / f"{contract}.py"))["verify"]
        module = self._folder / f"{contract}.mjs"
        return {
            "Node": run(tool("conda/bin/node"), ROOT / "tests/guide/judge.js", module),
            "Python": [verify(c.body.encode(), c.headers, *c.given, *c.secrets) for c in calls],
            "Rust": run(CRATE / "target/debug/judge", contract),
        }
