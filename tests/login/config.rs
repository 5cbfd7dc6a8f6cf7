//! What is said at the start about the login's settings.

use crate::{CERTIFICATE, PLANTED, cmak};

const STATIC: &str = "basicAuthentication { enabled = true, username = admin, password = planted }";
const LDAP: &str =
    "basicAuthentication { enabled = true, ldap { enabled = true, search-filter = \"(uid=$capturedLogin$)\" } }";
const OIDC: &str = "cmak.login.oidc { enabled = true, issuer = \"https://id.example\", client-id = a, client-secret = planted, allowed-groups = ops }";
const PLAIN: &str = "http.address = localhost";

#[test]
fn each_fault_is_named_once_and_repeats_no_secret() {
    let https =
        |store: std::path::PathBuf| format!("https {{ port = 0, keyStore = {store:?}, keyStorePassword = planted }}");
    for (base, line, expected) in [
        (STATIC, "", ""),
        (LDAP, "basicAuthentication { iv = 00, password = password, ldap { username = a, password = planted } }", ""),
        (OIDC, "", ""),
        (PLAIN, "basicAuthentication { password = password, salt = x, ldap.port = x }, cmak.login.oidc.issuer = x", ""),
        (STATIC, "basicAuthentication.password = password", "warning: password is the password that CMAK ships"),
        (STATIC, "play.crypto.secret = \"^<planted?k[mc;\"", "warning: secret is the secret that CMAK ships"),
        (STATIC, "basicAuthentication.secret = planted", "warning: secret is short enough to guess"),
        (STATIC, "basicAuthentication.username = null", "warning: so no password lets anyone in"),
        (STATIC, "basicAuthentication.password = null", "error: password is not set"),
        (STATIC, "basicAuthentication.password = [planted, \"\"]", "error: password cannot be empty"),
        (STATIC, "basicAuthentication.password = { a = planted }", "error: must be a value or a list"),
        (STATIC, "basicAuthentication.salt = planted", "error: salt must be an even number of hex"),
        (STATIC, "basicAuthentication.excluded = [\"a)|(.*\"]", "error: wrong pattern \"a)|(.*\": unopened group"),
        (STATIC, "cmak.login.sesion = 1h", "warning: the nearest is cmak.login.session"),
        (LDAP, "basicAuthentication.ldap.search-filter = \"(uid=$capturedLogin$\"", "error: must be an LDAP filter"),
        (LDAP, "basicAuthentication.ldap.search-filter = \"(uid=a)\"", "error: a filter that holds $capturedLogin$"),
        (LDAP, "basicAuthentication.ldap.server = \"\"", "error: server must be an IP address or a host name"),
        (LDAP, "basicAuthentication.ldap.username = a", "error: ldap.password cannot be empty"),
        (LDAP, "basicAuthentication.ldap { ssl = true, starttls = true }", "warning: starttls is skipped"),
        (LDAP, "basicAuthentication.ldap.group-filter = \"(cn=a)\"", "warning: is the DN of a group"),
        (LDAP, "basicAuthentication.ldap.ca-file = gone", "error: ca-file cannot be used: gone"),
        (LDAP, "cmak.roles.a { role = viewer, groups = [ops] }", "error: which is no DN"),
        (LDAP, "cmak.roles.a { role = viewer, groups = [\"cn=ops,groups\"] }", "error: which is no DN"),
        (LDAP, r#"cmak.roles.a { role = viewer, groups = ["CN=Ops\\, west, ou = groups,dc=org"] }"#, ""),
        (LDAP, &format!("{OIDC}, cmak.roles.a {{ role = viewer, groups = [ops] }}"), ""),
        (OIDC, "cmak.roles.a { role = viewer, groups = [ops] }", ""),
        (OIDC, "cmak.login.oidc.client-id = null", "error: oidc.client-id is not set"),
        (OIDC, "cmak.login.oidc.issuer = \"https://a:planted@id.example\"", "error: issuer must be a URL"),
        (OIDC, "cmak.login.oidc.issuer = \"http://id.example\"", "warning: issuer is not HTTPS"),
        (OIDC, "cmak.login.oidc.allowed-groups = []", "error: everyone at the provider an admin"),
        (OIDC, "cmak.login.oidc.allowed-groups = [], cmak.roles.a { role = viewer, users = [\"*\"] }", ""),
        (OIDC, "cmak.login.oidc.groups-claim = nickname", "error: a claim that users cannot choose"),
        ("", "", ""),
        ("", "basicAuthentication.enabled = false", "warning: anyone who can reach http.address"),
        (PLAIN, "http.port = disabled", "error: https.port is not set"),
        (PLAIN, "https.port = 0, play.server.https.needClientAuth = true", "error: does not check clients'"),
        (PLAIN, "https.port = 9000", "error: is the same as http.port"),
        (PLAIN, &https(CERTIFICATE.pkcs12()), "error: does not open with the store's password"),
        (PLAIN, &https(CERTIFICATE.certificate_pem()), "error: holds no private key"),
        (PLAIN, "play.http.forwarded.trustedProxies = [proxy]", "error: must be addresses or ranges"),
    ] {
        let builder = cmak().without_flag("http.port").without_flag("http.address").argument("check-config");
        let (status, output) =
            builder.file("app.conf", format!("{base}\n{line}")).flag("config.file", "app.conf").run();
        let found: Vec<_> =
            output.lines().filter(|line| line.starts_with("warning") || line.starts_with("error")).collect();
        let fits = match expected.split_once(": ") {
            Some((severity, words)) => {
                matches!(found[..], [only] if only.starts_with(severity) && only.contains(words))
            }
            None => found.is_empty(),
        };
        assert!(fits && status.success() != expected.starts_with("error"), "{line} gave {found:?}");
        assert!(!output.contains(PLANTED), "{output}");
    }
}

#[test]
fn the_variables_of_cmak_are_enough() {
    let cmak = cmak().env("KAFKA_MANAGER_AUTH_ENABLED", "true").env("KAFKA_MANAGER_PASSWORD", "password").start();
    assert_eq!((cmak.get("/").status, cmak.request("GET", "/").basic("admin", "password").send().status), (401, 200));
    assert!(cmak.log().contains("is the password that CMAK ships"));
}
