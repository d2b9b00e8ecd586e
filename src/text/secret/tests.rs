//! Tests which values are collected as secrets, and that they are masked in every form.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use serde_json::json;

use super::*;
use crate::text::{fuzz, truncate};

const SESSION: &str = "7C1D0A9B5E551B9A2F4E";

fn mask_of(add: impl Fn(&mut Secrets)) -> SecretMask {
    let mut secrets = Secrets::default();
    add(&mut secrets);
    SecretMask::of(&secrets).unwrap()
}

fn in_query(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn escaped_as(text: &str, escape: impl Fn(u32) -> String) -> String {
    text.chars().map(|c| escape(c.into())).collect()
}

#[test]
fn a_password_is_masked_under_every_usual_escape() {
    let password = r#"p@ss "w/ö&한글%41+9"#;
    let mask = mask_of(|secrets| secrets.add_password(password));
    let replacement = mask.text(password, MaskScope::Page);
    assert!(replacement.is_ascii() && replacement.len() == password.chars().count(), "{replacement}");
    for written in [
        in_query(password),
        in_query(&in_query(password)),
        in_query(password).replace("%2F", "%2f"),
        percent_encode(password.as_bytes(), NON_ALPHANUMERIC).to_string(),
        json!(password).to_string().trim_matches('"').replace('/', "\\/"),
        in_query(json!(password).to_string().trim_matches('"')),
        password.replace('&', "&amp;").replace('"', "&quot;"),
        escaped_as(password, |code| format!("\\u{code:04x}")),
        escaped_as(password, |code| format!("&#{code};")),
        escaped_as(password, |code| format!("&#x{code:X};")),
    ] {
        assert_eq!(mask.text(&format!("a={written}&b"), MaskScope::Page), format!("a={replacement}&b"), "{written}");
    }
    let mask = mask_of(|secrets| secrets.add_password("비밀번호12"));
    assert!(!mask.text("pw=%BA%F1%B9%D0%B9%F8%C8%A312", MaskScope::Page).contains('%'));
}

#[test]
fn an_encoded_secret_becomes_its_replacement_in_the_same_encoding() {
    let mask = mask_of(|secrets| {
        secrets.add_header("Set-Cookie", &format!("a={SESSION}; Path=/"));
        secrets.add_password("Tr0ub4dor&3?>~");
    });
    let encodings: [fn(&str) -> String; 4] = [
        |text| BASE64_STANDARD.encode(text),
        |text| BASE64_URL_SAFE_NO_PAD.encode(text),
        |text| hex::encode(text),
        |text| hex::encode_upper(text),
    ];
    for secret in [SESSION, "Tr0ub4dor&3?>~"] {
        for (lead, tail) in
            ["", "k", "k:", "kim:"].into_iter().flat_map(|lead| ["", "!", "!!"].map(|tail| (lead, tail)))
        {
            let plain = format!("{lead}{secret}{tail}");
            let masked = format!("{lead}{}{tail}", mask.text(secret, MaskScope::Page));
            assert_ne!(plain, masked);
            for encode in encodings {
                assert_eq!(mask.text(&encode(&plain), MaskScope::Page), encode(&masked), "{plain}");
            }
        }
    }
}

#[test]
fn a_preference_in_a_cookie_is_not_masked() {
    let page =
        "ko-KR Asia/Seoul true undefined 20270101 1798761600000 www.example.com 37.5665351234567 /goods/A1234567890123";
    let mask = mask_of(|secrets| {
        for value in page.split(' ') {
            secrets.add_header("set-cookie", &format!("session={value}; HttpOnly"));
        }
        secrets.add_header("cookie", "theme=transparent; recent=8809123456789; sort=price_low_to_high");
        secrets
            .add_address("https://example.com/list?key=2003180001&searchKey=title&pageToken=abcdef1234567890&pw=1280");
    });
    assert!(mask.is_empty());
}

#[test]
fn secrets_are_found_in_addresses_headers_forms_and_replies() {
    let mask = mask_of(|secrets| {
        secrets.add_address(
            "https://kim:in-a-login1@example.com/a;jsessionid=inapath12\
            ?serviceKey=in%2Baquery12#access_token=inafragment",
        );
        secrets.add_header("Authorization", &format!("Basic {}", BASE64_STANDARD.encode("kim:in-basic-1")));
        secrets.add_header("X-Api-Key", "inaheader1");
        secrets.add_header("Cookie", &format!("lang=ko; JSESSIONID={SESSION}.node1"));
        secrets.add_fields("userId=kim&userPw=in+a+form%21");
        secrets.add_reply(r#"{"key": "sorted", "refresh_token": "inareply99"}"#);
    });
    for secret in [
        "in-a-login1",
        "inapath12",
        "aquery12",
        "inafragment",
        "in-basic-1",
        "inaheader1",
        SESSION,
        "in a form!",
        "inareply99",
    ] {
        assert!(!mask.text(&format!("<p>{secret}</p>"), MaskScope::Page).contains(secret), "{secret}");
    }
    assert_eq!(mask.text("https://kim:in-a-login1@example.com/", MaskScope::Page), "https://example.com/");
}

#[test]
fn a_signed_token_loses_its_signature_and_can_still_be_read() {
    let claims = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJraW0ifQ.";
    let signature = "c2lnbmF0dXJl-b2Yga2lt_MTIz";
    let mask = mask_of(|secrets| secrets.add_header("authorization", &format!("Bearer {claims}{signature}")));
    let masked = mask.text(&format!("{claims}{signature}"), MaskScope::Page);
    assert!(masked.starts_with(claims) && !masked.contains("c2lnbmF0"), "{masked}");
}

#[test]
fn a_guessable_password_is_masked_in_prose_and_in_its_field_and_breaks_no_page() {
    let mask = mask_of(|secrets| secrets.add_password("admin"));
    let page = "<a href=/admin/ class=admin>admin</a>";
    assert_eq!(mask.text(page, MaskScope::Page), page);
    assert!(!mask.text("/login?pwd=admin&a", MaskScope::Page).contains("admin"));
    assert!(!mask.text("I typed \"admin\". 비밀번호는 admin이다.", MaskScope::Prose).contains("admin"));
    assert_eq!(
        mask.text("/admin/ administrator admin.example.com", MaskScope::Prose),
        "/admin/ administrator admin.example.com"
    );
}

#[test]
fn a_secret_that_was_cut_short_is_masked_as_far_as_it_goes() {
    let mask = mask_of(|secrets| secrets.add_cookie(&format!("sid={SESSION}"), false));
    let cut = truncate(SESSION, 15);
    assert_eq!(mask.text(&cut, MaskScope::Prose), truncate(&mask.text(SESSION, MaskScope::Prose), 15));
    assert_ne!(mask.text(&cut, MaskScope::Prose), cut);
}

#[test]
fn a_local_folder_is_taken_out_of_prose_and_not_out_of_an_address() {
    let mask = mask_of(|secrets| {
        secrets.add_model_name("compat//srv/kim/models/a.gguf");
        secrets.add_model_name("compat/org/team/name");
        secrets.add_error_message("cannot read /home/kim/items/1.png, and POST /v1/chat/completions failed");
    });
    let text = "compat//srv/kim/models/a.gguf /home/kim/items/2.png https://a.kr/home/kim/items/ /v1/chat/completions";
    assert_eq!(
        mask.text(text, MaskScope::Prose),
        "compat/.../a.gguf .../2.png https://a.kr/home/kim/items/ /v1/chat/completions"
    );
}

#[test]
fn any_password_is_masked_in_any_text_and_the_rest_stays() {
    let texts = Vec::from_iter(fuzz::texts(400));
    for (noise, around) in texts.iter().zip(texts.iter().rev()) {
        let password = format!("Kq7zW2xY9mN4{noise}");
        let mask = mask_of(|secrets| {
            secrets.add_password(&password);
            secrets.add_header("cookie", around);
            secrets.add_address(&format!("http://{around}"));
        });
        for written in [password.clone(), in_query(&password), json!(password).to_string()] {
            let masked = mask.text(&format!("{around} {written} end"), MaskScope::Prose);
            assert!(!masked.contains("Kq7zW2") && masked.ends_with(" end"), "{written:?} {masked:?}");
        }
    }
}

#[test]
fn a_password_in_an_instruction_is_found_and_other_words_are_not() {
    for (instruction, password) in [
        ("아이디 kim, 비밀번호 open-sesame 로 로그인해 줘", Some("open-sesame")),
        ("비밀번호는 'Qw3rty!@'이다", Some("Qw3rty!@")),
        ("(비번: 482913)", Some("482913")),
        ("Sign in with the password hunter22.", Some("hunter22")),
        ("Password: correcthorse, then search", Some("correcthorse")),
        ("비밀번호 찾기 페이지를 열어 줘", None),
        ("Find the password reset page", None),
    ] {
        let mut secrets = Secrets::default();
        secrets.add_instruction(instruction);
        assert_eq!(Vec::from_iter(secrets.passwords), Vec::from_iter(password), "{instruction}");
    }
}

#[test]
fn a_password_is_masked_where_a_site_has_changed_its_case() {
    let mask = mask_of(|secrets| secrets.add_password("open-Sesame-77"));
    assert!(!mask.text("Open-Sesame-77 OPEN-SESAME-77 open-sesame-77", MaskScope::Page).contains("-77"));
}

#[test]
fn a_token_that_a_page_hands_out_is_found_and_its_code_is_left_alone() {
    let issued = r#"<input name="csrfmiddlewaretoken" value="{}"> <meta name='csrf-token' content='{}'>
        {"watchToken":"{}+\\"} <a href="/feed?a=1&amp;wltoken={}">"#;
    for form in issued.split_inclusive('>') {
        let page = form.replace("{}", SESSION);
        assert!(
            !mask_of(|secrets| secrets.add_issued_tokens(&page)).text(&page, MaskScope::Page).contains(SESSION),
            "{page}"
        );
    }
    let code =
        format!(r#"token=base64UrlEncodeString(a); token = "X-Requested-With-Name"; "nextPageToken": "{SESSION}""#);
    assert!(mask_of(|secrets| secrets.add_issued_tokens(&code)).is_empty());
}

#[test]
fn a_token_that_is_json_in_base64_keeps_its_fields_and_loses_its_values() {
    let fields =
        json!({"session_id": SESSION, "expiry": 4_102_444_817_u64, "user": {"name": "홍\"길동", SESSION: true}});
    let token = format!("{}.{SESSION}", BASE64_URL_SAFE_NO_PAD.encode(fields.to_string()));
    let masked = mask_of(|secrets| secrets.add_issued_tokens(&json!({"token": token}).to_string()))
        .text(&token, MaskScope::Page);
    assert_eq!(masked.len(), token.len());
    let (data, signature) = masked.split_once('.').unwrap();
    let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(data).unwrap()).unwrap();
    let masked_fields: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert!(masked_fields["session_id"].is_string() && masked_fields["expiry"].is_u64(), "{text}");
    assert!(masked_fields["user"]["name"].is_string(), "{text}");
    assert!([SESSION, "4102444817", "길동"].iter().all(|secret| !text.contains(secret)) && signature != SESSION);
}
