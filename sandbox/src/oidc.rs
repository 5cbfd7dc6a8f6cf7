//! OpenID Connect providers.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use crate::enclosure::{Enclosure, Process};
use crate::jvm::Jvm;
use crate::{Port, Request, cache_dir, jars, wait_within};

const MOCK: &str = "no.nav.security:mock-oauth2-server:3.0.1";
const KEYCLOAK_VERSION: &str = "26.7.3";
/// Keycloak builds itself at its first start.
const START_LIMIT: Duration = Duration::from_secs(900);

pub const CLIENT_ID: &str = "console";
/// It has characters that must be escaped on the way to the provider.
pub const CLIENT_SECRET: &str = "planted-client-secret+/=:%";
pub const PROVIDER_PASSWORD: &str = "planted-provider-password";

pub struct IdentityProvider {
    process: Process,
    issuer: String,
    _port: Port,
    _enclosure: Enclosure,
}

impl IdentityProvider {
    /// mock-oauth2-server, whose login form takes any `username`, and the `claims` to give it as JSON.
    pub fn mock() -> Self {
        let (enclosure, port) = (Enclosure::new("oidc"), Port::reserve());
        let mut command = Jvm::new(&[MOCK]).command(128);
        command.arg("no.nav.security.mock.oauth2.StandaloneMockOAuth2ServerKt");
        command.env("SERVER_HOSTNAME", "127.0.0.1").env("SERVER_PORT", port.to_string());
        Self::serve(enclosure, port, &mut command, "default")
    }

    /// Keycloak, with `user-a` in the group `ops`. Its client must use PKCE and [`CLIENT_SECRET`].
    pub fn keycloak() -> Self {
        let (enclosure, port) = (Enclosure::new("keycloak"), Port::reserve());
        let mut unpack = Command::new("tar");
        let (status, _, errors) =
            enclosure.run("tar", unpack.args(["--strip-components=1", "-xzf"]).arg(keycloak_archive()));
        assert!(status.success(), "cannot unpack Keycloak: {errors}");
        let realm = json!({
            "realm": "test", "enabled": true, "groups": [{"name": "ops"}],
            "users": [{
                "username": "user-a", "enabled": true, "groups": ["/ops"],
                "email": "user-a@example.org", "firstName": "user", "lastName": "a",
                "credentials": [{"type": "password", "value": PROVIDER_PASSWORD}],
            }],
            "clients": [{
                "clientId": CLIENT_ID, "secret": CLIENT_SECRET, "redirectUris": ["*"],
                "attributes": {"pkce.code.challenge.method": "S256", "post.logout.redirect.uris": "+"},
                // The groups are left out of the ID token, so that the user info has to be asked for.
                "protocolMappers": [{
                    "name": "groups", "protocol": "openid-connect", "protocolMapper": "oidc-group-membership-mapper",
                    "config": {"claim.name": "groups", "full.path": "false", "userinfo.token.claim": "true"},
                }],
            }],
        });
        enclosure.write("data/import/test-realm.json", realm.to_string());
        let mut command = Command::new(enclosure.dir().join("bin/kc.sh"));
        command.args([
            "start-dev",
            "--http-host=127.0.0.1",
            &format!("--http-port={port}"),
            "--cache=local",
            "--import-realm",
        ]);
        command.env("JAVA_OPTS", "-Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData");
        Self::serve(enclosure, port, &mut command, "realms/test")
    }

    pub fn issuer(&self) -> &str {
        &self.issuer
    }

    /// The flags that make `cmak` log users in here.
    pub fn flags(&self) -> Vec<(&'static str, String)> {
        let flags = [
            ("cmak.login.oidc.enabled", "true"),
            ("cmak.login.oidc.issuer", &self.issuer),
            ("cmak.login.oidc.client-id", CLIENT_ID),
            ("cmak.login.oidc.client-secret", CLIENT_SECRET),
        ];
        flags.map(|(key, value)| (key, value.to_owned())).into()
    }

    fn serve(enclosure: Enclosure, port: Port, command: &mut Command, path: &str) -> Self {
        let (process, issuer) = (enclosure.spawn("the provider", command), format!("http://{}/{path}", port.address()));
        wait_within(START_LIMIT, "the provider's discovery document", || {
            process.assert_running();
            match Request::new("GET", &format!("{issuer}/.well-known/openid-configuration")).try_send() {
                Ok(response) if response.status == 200 => Ok(()),
                other => Err(other),
            }
        });
        Self { process, issuer, _port: port, _enclosure: enclosure }
    }
}

impl Drop for IdentityProvider {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The log of the provider ends:\n{}", self.process.tail());
        }
    }
}

fn keycloak_archive() -> PathBuf {
    let name = format!("keycloak-quarkus-dist-{KEYCLOAK_VERSION}.tar.gz");
    let (archive, jars) = (cache_dir().join(&name), cache_dir().join("jars"));
    if !archive.exists() {
        std::fs::create_dir_all(&jars).expect("create the folder for jars");
        let _lock = jars::lock(&jars.join("maven.lock"));
        let staging = tempfile::tempdir_in(cache_dir()).expect("create a download folder");
        let output = Command::new("mvn")
            .args(["--batch-mode", "--quiet", "--strict-checksums", "-DoutputDirectory=."])
            .arg("org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy")
            .arg(format!("-Dartifact=org.keycloak:keycloak-quarkus-dist:{KEYCLOAK_VERSION}:tar.gz"))
            .current_dir(staging.path())
            .output()
            .unwrap_or_else(|error| panic!("cannot run mvn ({error}); install Maven and Java 17, or run ./dev test"));
        assert!(
            output.status.success(),
            "Maven could not fetch Keycloak:\n{}",
            String::from_utf8_lossy(&output.stdout)
        );
        std::fs::rename(staging.path().join(name), &archive).expect("move Keycloak into the cache");
    }
    archive
}
