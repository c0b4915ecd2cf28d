//! The RocketMQ releases under test, and the one way to start their programs.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::noon::ZONE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Release {
    V4,
    V5,
}

/// The one account of a server that checks signatures.
pub const ACCESS_KEY: &str = "test-reader";
pub const SECRET_KEY: &str = "throwaway-secret";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Open,
    Signed,
}

/// A fresh `ROCKETMQ_HOME`, with the logging files that 4.9 cannot start without.
pub fn home() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    let conf = home.path().join("conf");
    fs::create_dir(&conf).unwrap();
    for program in ["broker", "namesrv", "tools"] {
        let file = conf.join(format!("logback_{program}.xml"));
        fs::write(file, "<configuration/>").unwrap();
    }
    home
}

impl Release {
    /// As a broker reports it.
    pub fn version(self) -> &'static str {
        match self {
            Self::V4 => "V4_9_7",
            Self::V5 => "V5_3_3",
        }
    }

    /// A JVM that runs `class` and keeps its files under `home`.
    pub fn java(self, home: &Path, class: &str) -> Command {
        let class_path = self.class_path();
        require_loopback_alone();
        let mut java = Command::new("java");
        java.args(["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]);
        java.arg("-XX:-UsePerfData");
        // 5.x would load the logging files of all its jars, slowly and noisily.
        java.arg("-Drmq.logback.configurationFile=conf/logback_tools.xml");
        for package in ["java.lang", "java.nio", "jdk.internal.ref", "sun.nio.ch"] {
            java.arg(format!("--add-opens=java.base/{package}=ALL-UNNAMED"));
        }
        java.arg(format!("-Duser.home={}", home.display()))
            .arg(format!("-Duser.timezone=GMT{}", *ZONE))
            .arg(class)
            .env("CLASSPATH", class_path)
            .env("ROCKETMQ_HOME", home)
            .current_dir(home);
        java
    }

    fn class_path(self) -> String {
        let name = match self {
            Self::V4 => "ROCKETMQ_4_CLASSPATH",
            Self::V5 => "ROCKETMQ_5_CLASSPATH",
        };
        std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: use tests/interop/run"))
    }
}

/// RocketMQ listens on every interface, whatever it is told.
fn require_loopback_alone() {
    let mut ip = Command::new("ip");
    let links = ip.args(["-brief", "link", "show", "up"]).output().unwrap();
    let links = String::from_utf8(links.stdout).unwrap();
    let names: Vec<_> = links.lines().flat_map(|it| it.split(' ').next()).collect();
    assert_eq!(names, ["lo"], "not isolated: use tests/interop/run");
}
