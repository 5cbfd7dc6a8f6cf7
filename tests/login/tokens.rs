//! API tokens.

use sandbox::{Cmak, Directory, Request, Response, wait_for_equal};
use serde_json::{Value, json};

use crate::html::Page;
use crate::{PASSWORD, WHO, assert_hidden, audited, cmak, with_account};

const TOKENS: &str = "/api/v1/tokens";

fn with_token(cmak: &Cmak, token: &Value) -> Response {
    cmak.request("GET", WHO).bearer(token["token"].as_str().unwrap()).send()
}

fn path(token: &Value) -> String {
    format!("{TOKENS}/{}", token["id"].as_str().unwrap())
}

#[test]
fn a_token_is_shown_once_and_works_within_its_role_until_it_ends() {
    let mut cmak = with_account().start();
    let ask = |method: &str, path: &str| cmak.request(method, path).basic("ops", PASSWORD);
    let make = |body: Value| ask("POST", TOKENS).json(&body).send();
    let made = make(json!({"name": "reader"}));
    assert_eq!((made.status, made.header("cache-control")), (201, Some("no-store")));
    let (reader, admin) = (made.json(), make(json!({"name": "admin", "role": "admin", "days": 365})).json());
    let [text, admin_text] = [&reader, &admin].map(|token| token["token"].as_str().unwrap());

    let me = with_token(&cmak, &reader);
    assert_eq!(me.cookies().len(), 0);
    assert_eq!([&me.json()["name"], &me.json()["token"], &me.json()["grants"][0]["role"]], ["ops", "reader", "viewer"]);
    let cluster = json!({"name": "a", "bootstrapServers": "127.0.0.1:1"});
    let add = |token| cmak.request("POST", "/api/v1/clusters").bearer(token).json(&cluster).send().status;
    assert_eq!([add(text), add(admin_text)], [403, 201]);
    assert_eq!(cmak.request("POST", TOKENS).bearer(admin_text).json(&json!({"name": "child"})).send().status, 403);
    assert_eq!(cmak.request("DELETE", &path(&admin)).bearer(text).send().status, 403);
    for wrong in [&text[..text.len() - 1], &format!("{}{}", &text[..22], &admin_text[22..]), "cmak_../x_y", "other"] {
        assert_eq!(cmak.request("GET", WHO).bearer(wrong).send().status, 401, "{wrong}");
    }
    for (body, status) in [
        (json!({"name": "reader"}), 409),
        (json!({"name": " "}), 400),
        (json!({"name": "a\nb"}), 400),
        (json!({"name": "x", "role": "root"}), 400),
        (json!({"name": "x", "days": 0}), 400),
        (json!({"name": "x", "days": 366}), 400),
        (json!({"name": "x", "days": u32::MAX}), 400),
        (json!({"name": "x", "expiresAt": "1900-01-01T00:00:00Z"}), 400),
        (json!({"name": "x", "expiresAt": "soon"}), 400),
    ] {
        assert_eq!(make(body.clone()).status, status, "{body}");
    }

    let brief = sandbox::wait_until("a brief token", || {
        let soon = jiff::Timestamp::now() + std::time::Duration::from_secs(2);
        Some(make(json!({"name": "brief", "expiresAt": soon.to_string()}))).filter(|made| made.status == 201).ok_or(())
    });
    wait_for_equal("the status with an expired token", 401, || with_token(&cmak, &brief.json()).status);
    assert_eq!(ask("GET", &format!("{TOKENS}?q=brief")).send().json()["tokens"][0]["expired"], true);
    assert_eq!(ask("DELETE", &format!("{TOKENS}/{text}")).send().status, 404);
    assert_eq!(cmak.request("DELETE", &path(&reader)).bearer(text).send().status, 204);
    assert_eq!((with_token(&cmak, &reader).status, ask("DELETE", &path(&reader)).send().status), (401, 404));
    assert!(audited(&cmak, "token.create")[0].starts_with("done \"reader\""));
    assert!(audited(&cmak, "token.revoke").iter().any(|line| line.starts_with("done \"reader\"")));
    let pages = [TOKENS, "/account", "/audit", "/api/v1/audit"].map(|path| ask("GET", path).send());
    assert_hidden(&cmak, &[&text[22..], &admin_text[22..]], &pages);

    for (key, value, status) in [
        ("cmak.login.token-days", "0", 401),
        ("cmak.login.token-days", "1", 200),
        ("basicAuthentication.password", "changed", 200),
        ("basicAuthentication.username", "other", 401),
    ] {
        cmak.restart_with(key, value);
        assert_eq!(with_token(&cmak, &admin).status, status, "{key}");
    }
}

#[test]
fn the_account_page_makes_lists_and_revokes_tokens() {
    let cmak = with_account().start();
    let send = |request: Request| Page::from(request.basic("ops", PASSWORD).send());
    let make = |name, days| {
        send(cmak.request("POST", "/account/tokens").form(&[("name", name), ("role", "operator"), ("days", days)]))
    };
    let name = "<b>nightly</b> é";
    let refused = make(name, "9999");
    assert!(refused.failed(400, "Days until it expires: ").fields().contains(&("name".to_owned(), name.to_owned())));
    let token = json!({"token": make(name, "30").attributes("#token", "value")[0]});
    assert_eq!(with_token(&cmak, &token).json()["grants"][0]["role"], "operator");
    make(name, "30").failed(200, "already have");

    let page = send(cmak.request("GET", "/account"));
    assert_eq!((page.fact("User"), page.column("#token-list", "Name")), ("ops".to_owned(), vec![name.to_owned()]));
    assert!(page.texts("#token").is_empty());
    let link = &page.attributes("#token-list td a", "href")[0];
    assert_eq!(send(cmak.request("GET", link)).fact("Token"), name);
    assert_eq!(with_token(&cmak, &token).status, 200);
    send(cmak.request("POST", link)).done();
    assert_eq!(with_token(&cmak, &token).status, 401);

    let open = Page::get(&crate::cmak().start(), "/account");
    assert!(open.status == 200 && open.fields().is_empty());
}

#[test]
fn a_token_follows_its_owner_in_the_directory_and_only_admins_see_others() {
    let mut directory = Directory::start();
    let cmak = (cmak().flags(directory.flags()).flag("basicAuthentication.ldap.token-recheck", "100ms"))
        .flags([("cmak.roles.a.role", "admin"), ("cmak.roles.a.groups", &Directory::group_dn("ops"))])
        .flags([("cmak.roles.b.role", "viewer"), ("cmak.roles.b.groups", &Directory::group_dn("readers"))])
        .start();
    let ask = |user: &str, method: &str, path: &str| cmak.request(method, path).basic(user, &Directory::password(user));
    let [a, b, c] = ["user-a", "user-b", "user-c"]
        .map(|user| ask(user, "POST", TOKENS).json(&json!({"name": "job", "role": "admin"})).send().json());
    let listed = |user| ask(user, "GET", TOKENS).send().json()["page"]["all"].clone();
    assert_eq!([listed("user-a"), listed("user-b")], [3, 1]);
    assert_eq!(ask("user-b", "DELETE", &path(&c)).send().status, 404);
    assert_eq!(ask("user-a", "DELETE", &path(&c)).send().status, 204);
    assert_eq!(with_token(&cmak, &b).json()["grants"][0]["role"], "viewer");

    directory.change(&format!("dn: {}\nchangetype: delete\n", Directory::group_dn("readers")));
    wait_for_equal("the grants of a user who left their group", json!([]), || {
        with_token(&cmak, &b).json()["grants"].clone()
    });
    directory.change(&format!("dn: {}\nchangetype: delete\n", Directory::user_dn("user-b")));
    wait_for_equal("the status of a removed user's token", 401, || with_token(&cmak, &b).status);

    directory.stop();
    wait_for_equal("the status without the directory", 503, || with_token(&cmak, &a).status);
    directory.restart();
    assert_eq!(with_token(&cmak, &a).json()["grants"][0]["role"], "admin");
}
