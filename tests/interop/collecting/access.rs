//! Servers that enforce TLS, and accounts with no more rights than the collector needs.

use std::fs;
use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::*;

#[test]
#[ignore = "slow: run with --include-ignored"]
fn an_acl_1_account_with_everything_denied_is_enough() {
    the_collectors_account_is_enough(Release::V4);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn an_acl_2_account_with_the_documented_rights_is_enough() {
    the_collectors_account_is_enough(Release::V5);
}

fn the_collectors_account_is_enough(release: Release) {
    let mut cluster = Cluster::start(Setup {
        access: Access::Signed,
        ..Setup::of(release)
    });
    let mut command = cluster.collector();
    command.env("BROKERSTATS_SECRET_KEY", "not-the-secret");
    let broker = Collector::spawn(command).await_state("refused");
    let reason = broker["reason"].as_str().unwrap();
    assert!(reason.contains("signature"), "{reason}");
    assert!(!reason.contains("not-the-secret"), "{reason}");

    let collector = Collector::start(cluster.collector());
    assert_counts_a_little_traffic(&mut cluster, &collector);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn a_4_9_cluster_that_enforces_tls_needs_no_flag() {
    enforced_tls_needs_no_flag(Release::V4);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn a_5_x_cluster_that_enforces_tls_needs_no_flag() {
    enforced_tls_needs_no_flag(Release::V5);
}

/// Given no certificate, a server makes a self-signed one.
fn enforced_tls_needs_no_flag(release: Release) {
    let mut cluster = Cluster::start(enforcing_tls(release));
    let collector = Collector::start(cluster.collector());
    assert_counts_a_little_traffic(&mut cluster, &collector);
    assert_eq!(plain_attempts(&cluster), [1, 1]);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn a_4_9_cluster_with_its_own_authority_is_checked_and_checks_the_collector() {
    both_sides_check_certificates(Release::V4);
}

#[test]
#[ignore = "slow: run with --include-ignored"]
fn a_5_x_cluster_with_its_own_authority_is_checked_and_checks_the_collector() {
    both_sides_check_certificates(Release::V5);
}

fn both_sides_check_certificates(release: Release) {
    let folder = tempfile::tempdir().unwrap();
    let [ours, other] = ["ours", "other"].map(|name| folder.path().join(name));
    write_certificates(&ours);
    write_certificates(&other);
    let mut setup = enforcing_tls(release);
    let files = ours.display();
    setup.properties.extend([
        "tls.test.mode.enable=false".to_owned(),
        "tls.server.need.client.auth=require".to_owned(),
        "tls.server.authClient=true".to_owned(),
        format!("tls.server.trustCertPath={files}/ca.pem"),
    ]);
    for side in ["server", "client"] {
        setup.properties.extend([
            format!("tls.{side}.certPath={files}/certificate.pem"),
            format!("tls.{side}.keyPath={files}/key.pem"),
        ]);
    }
    let mut cluster = Cluster::start(setup);
    let command = |trusted: &Path, identity: Option<&Path>| {
        let mut command = cluster.collector();
        command.arg("--collect-ca-file").arg(trusted.join("ca.pem"));
        if let Some(identity) = identity {
            (command.arg("--collect-cert-file")).arg(identity.join("both.pem"));
        }
        command
    };

    Collector::spawn(command(&other, Some(&ours))).await_health("--collect-ca-file");
    Collector::spawn(command(&ours, Some(&other))).await_health("--collect-cert-file");
    Collector::spawn(command(&ours, None)).await_health("--collect-cert-file");
    let collector = Collector::start(command(&ours, Some(&ours)));
    assert_counts_a_little_traffic(&mut cluster, &collector);
    assert_eq!(plain_attempts(&cluster), [0, 0]);
}

fn enforcing_tls(release: Release) -> Setup {
    let properties = ["tls.server.mode=enforcing", "tls.enable=true"];
    Setup {
        properties: properties.map(str::to_owned).into(),
        ..Setup::of(release)
    }
}

/// How many plain connections the name server and the broker have refused.
fn plain_attempts(cluster: &Cluster) -> [usize; 2] {
    [&cluster.name_server, &cluster.master].map(|server| {
        let lines = server.warnings().into_iter();
        lines
            .filter(|line| line.contains("insecure connection"))
            .count()
    })
}

/// Makes an authority, and a certificate from it whose name is not that of any server.
fn write_certificates(folder: &Path) {
    let mut params = CertificateParams::default();
    params
        .distinguished_name
        .push(DnType::CommonName, "authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new(["elsewhere.invalid".to_owned()]).unwrap();
    let certificate = params.signed_by(&key, &authority).unwrap().pem();
    fs::create_dir(folder).unwrap();
    for (name, pem) in [
        ("ca.pem", authority.pem()),
        ("key.pem", key.serialize_pem()),
        ("both.pem", certificate.clone() + &key.serialize_pem()),
        ("certificate.pem", certificate),
    ] {
        fs::write(folder.join(name), pem).unwrap();
    }
}
