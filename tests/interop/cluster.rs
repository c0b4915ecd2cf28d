//! A real name server with one real broker, `broker-a` of `DefaultCluster`.

use std::fs;
use std::sync::atomic::{AtomicU16, Ordering};

use tempfile::TempDir;

use crate::mqadmin::Mqadmin;
use crate::process::Process;
use crate::release::{self, ACCESS_KEY, Access, Release, SECRET_KEY};
use crate::traffic::Traffic;

/// The namespace is ours alone, and these lie below the ports that the kernel hands out.
static NEXT_PORTS: AtomicU16 = AtomicU16::new(20_000);

/// Loopback addresses, small files, and no sends refused because the machine is busy.
const BROKER_SETTINGS: &str = "\
brokerClusterName=DefaultCluster
brokerName=broker-a
brokerIP1=127.0.0.1
brokerIP2=127.0.0.1
fetchNamesrvAddrByAddressServer=false
registerNameServerPeriod=10000
autoCreateTopicEnable=false
mappedFileSizeCommitLog=16777216
mappedFileSizeConsumeQueue=200000
mappedFileSizeTimerLog=1048576
maxHashSlotNum=10000
maxIndexNum=40000
waitTimeMillsInSendQueue=30000
osPageCacheBusyTimeOutMills=30000
";

pub struct Cluster {
    pub name_server: String,
    pub broker: String,
    pub traffic: Traffic,
    release: Release,
    access: Access,
    broker_process: Option<Process>,
    _name_server_process: Process,
    home: TempDir,
}

impl Cluster {
    /// With `Access::Signed`, the broker checks ACL 1.0 on 4.9 and ACL 2.0 on 5.x.
    pub fn start(release: Release, access: Access) -> Self {
        let home = release::home();
        let name_server_port = NEXT_PORTS.fetch_add(10, Ordering::Relaxed);
        // A broker also takes the ports two below and one above its own.
        let broker_port = name_server_port + 5;
        let name_server = format!("127.0.0.1:{name_server_port}");

        let write = |name, text: &str| fs::write(home.path().join(name), text).unwrap();
        write("namesrv.conf", &format!("listenPort={name_server_port}\n"));
        let mut settings = format!(
            "{BROKER_SETTINGS}namesrvAddr={name_server}\nlistenPort={broker_port}\n\
             haListenPort={}\n",
            broker_port + 1
        );
        match (access, release) {
            (Access::Open, _) => {}
            (Access::Signed, Release::V4) => {
                settings += "aclEnable=true\n";
                write("conf/plain_acl.yml", &acl_1_accounts());
            }
            (Access::Signed, Release::V5) => settings += &acl_2_settings(),
        }
        write("broker.conf", &settings);

        let broker = format!("127.0.0.1:{broker_port}");
        let mut driver = release.java(home.path(), "Traffic");
        driver.arg(&name_server);
        if access == Access::Signed {
            driver.args([ACCESS_KEY, SECRET_KEY]);
        }
        let mut cluster = Self {
            traffic: Traffic::new(Process::spawn(driver), &broker),
            name_server,
            broker,
            release,
            access,
            broker_process: None,
            _name_server_process: boot(release, &home, "namesrv.NamesrvStartup", "namesrv.conf"),
            home,
        };
        cluster.start_broker();
        cluster
    }

    /// Starts the broker on the files and the port that it had before.
    pub fn start_broker(&mut self) {
        assert!(self.broker_process.is_none(), "the broker is running");
        let class = "broker.BrokerStartup";
        self.broker_process = Some(boot(self.release, &self.home, class, "broker.conf"));
        // 5.x sometimes reports success, but is listed only at its next registration.
        self.traffic.await_brokers(1);
    }

    pub fn stop_broker(&mut self) {
        self.broker_process.take().unwrap().terminate();
        assert!(!self.stop_was_abrupt());
        self.traffic.await_brokers(0);
    }

    pub fn kill_broker(&mut self) {
        drop(self.broker_process.take().unwrap());
        assert!(self.stop_was_abrupt());
        self.traffic.await_brokers(0);
    }

    pub fn mqadmin(&self) -> Mqadmin {
        Mqadmin::new(self.release, &self.name_server, self.access)
    }

    /// A broker removes this file as the last step of a clean stop.
    fn stop_was_abrupt(&self) -> bool {
        self.home.path().join("store/abort").exists()
    }
}

fn boot(release: Release, home: &TempDir, class: &str, settings: &str) -> Process {
    let mut java = release.java(home.path(), &format!("org.apache.rocketmq.{class}"));
    java.args(["-c", settings]);
    let mut process = Process::spawn(java);
    process.after("boot success");
    process
}

fn acl_1_accounts() -> String {
    format!("accounts:\n- accessKey: {ACCESS_KEY}\n  secretKey: {SECRET_KEY}\n  admin: true\n")
}

fn acl_2_settings() -> String {
    let auth = "org.apache.rocketmq.auth";
    format!(
        r#"authenticationEnabled=true
authenticationMetadataProvider={auth}.authentication.provider.LocalAuthenticationMetadataProvider
authorizationEnabled=true
authorizationMetadataProvider={auth}.authorization.provider.LocalAuthorizationMetadataProvider
initAuthenticationUser={{"username":"{ACCESS_KEY}","password":"{SECRET_KEY}"}}
innerClientAuthenticationCredentials={{"accessKey":"{ACCESS_KEY}","secretKey":"{SECRET_KEY}"}}
"#
    )
}
