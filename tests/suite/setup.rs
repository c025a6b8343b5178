//! Which libtorch `scripts/setup.sh` picks, with a mock `nvidia-smi` and a mock Python whose pip fetches nothing.

use crate::support::*;
use std::{fs, os::unix::fs::PermissionsExt};

/// `CARDS` has a driver's version and a compute capability for each card.
const NVIDIA_SMI: &str = r#"#!/bin/sh
[ -n "$CARDS" ] || { echo "No devices were found"; exit 6; }
case $1 in *driver_version) field=1 ;; *compute_cap) field=2 ;; *) exit 2 ;; esac
echo "$CARDS" | tr , '\n' | cut -d' ' -f$field
"#;

const PYTHON: &str = r#"#!/bin/sh
[ "$1" = -c ] && { [ -d "$HOME/installed" ] && echo "$HOME/installed"; exit; }
echo "$*" >>"$HOME/pip.log"
case $* in *"$UNREACHABLE"*) exit 1 ;; *whl/cu126*) wheel=12.6 ;; *whl/cu128*) wheel=12.8 ;; *) wheel=13.0 ;; esac
while [ "$1" != --target ]; do shift; done
mkdir -p "$2" && cp -r "$HOME/wheel-$wheel" "$2/torch"
"#;

struct Machine(Sandbox);

impl Machine {
    fn new() -> Self {
        let machine = Self(Sandbox::new());
        let script = include_str!("../../scripts/setup.sh");
        for (name, text) in [("scripts/setup.sh", script), ("bin/nvidia-smi", NVIDIA_SMI), ("bin/python3", PYTHON)] {
            fs::set_permissions(machine.0.write(name, text), fs::Permissions::from_mode(0o755)).unwrap();
        }
        for cuda in ["12.6", "12.8", "13.0"] {
            machine.add_pytorch(&format!("wheel-{cuda}"), &format!("'{cuda}'"));
        }
        machine
    }

    fn add_pytorch(&self, folder: &str, cuda: &str) {
        let header = "#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR 11\n";
        self.0.write(&format!("{folder}/include/torch/headeronly/version.h"), header);
        self.0.write(&format!("{folder}/version.py"), format!("cuda: Optional[str] = {cuda}\n"));
    }

    /// The folder that is chosen, and then the notes.
    fn set_up(&self, cards: &str, variables: &[(&str, &str)]) -> String {
        let path = format!("{}:{}", self.0.path("bin").display(), std::env::var("PATH").unwrap());
        let mut command = self.0.program("bash");
        command.arg("scripts/setup.sh").env_clear().env("PATH", path).env("HOME", self.0.path(""));
        let output =
            command.env("CARDS", cards).env("UNREACHABLE", "no index").envs(variables.to_vec()).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{text}");
        assert!(
            self.0.read(".cargo/config.toml").contains(&format!("LIBTORCH = \"{}\"", text.lines().next().unwrap()))
        );
        text
    }
}

#[test]
fn the_download_suits_the_card_and_the_driver() {
    for (cards, folder, request) in [
        ("", "cpu", "--no-deps"),
        ("580.65.06 8.9", "cuda", "torch==2.11.0\n"),
        ("580.65.06 7.5", "cuda", "torch==2.11.0\n"),
        ("580.65.06 6.1", "cu126", "whl/cu126"),
        ("580.65.06 7.0", "cu126", "whl/cu126"),
        ("535.183.01 9.0", "cu126", "whl/cu126"),
        ("570.86.16 12.0", "cu128", "whl/cu128"),
        ("580.65.06 6.1,580.65.06 12.0", "cuda", "torch==2.11.0\n"),
        ("470.256.02 3.7", "cpu", "--no-deps"),
        ("470.256.02 [N/A]", "cpu", "--no-deps"),
    ] {
        let machine = Machine::new();
        let said = machine.set_up(cards, &[]);
        has(&said, &[&format!("libtorch-2.11.0-{folder}/torch\n")]);
        has(&machine.0.read("pip.log"), &[request]);
        assert_eq!(said.contains("will use the CPU"), folder == "cpu" && !cards.is_empty(), "{said}");
    }
}

#[test]
fn a_libtorch_at_hand_is_kept_only_if_the_card_can_run_it() {
    let machine = Machine::new();
    machine.add_pytorch("installed", "'13.0'");
    has(&machine.set_up("580.1 8.6", &[]), &["installed\n"]);
    has(&machine.set_up("580.1 7.0", &[]), &["cu126/torch\n", "(cu130) cannot use this GPU"]);
    has(&machine.set_up("580.1 8.6", &[]), &["cu126/torch\n"]);
    has(&machine.set_up("580.1 7.0", &[("LIBTORCH", "installed")]), &["installed\n", "needs the cu126 build"]);
    assert_eq!(machine.0.read("pip.log").lines().count(), 1);

    let machine = Machine::new();
    machine.add_pytorch("installed", "None");
    has(&machine.set_up("580.1 8.6", &[]), &["cuda/torch\n"]);
}

#[test]
fn a_build_that_cannot_be_fetched_leaves_the_cpu_and_is_not_asked_for_again() {
    let machine = Machine::new();
    let variables = [("UNREACHABLE", "whl/cu126")];
    has(&machine.set_up("580.1 6.1", &variables), &["cpu/torch\n", "cu126 build could not be fetched"]);
    has(&machine.set_up("580.1 6.1", &variables), &["cpu/torch\n"]);
    assert_eq!(machine.0.read("pip.log").lines().count(), 2);
}
