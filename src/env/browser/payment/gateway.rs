//! Recognises the addresses of payment gateways.

use url::Url;

/// A host is a gateway's if it is one of these domains, or is under one.
const GATEWAYS: &str = "inicis.com kcp.co.kr tosspayments.com pay.toss.im nicepay.co.kr kakaopay.com pg-web.kakao.com \
    online-pay.kakao.com pay.naver.com payco.com danalpay.com teledit.com mobilians.co.kr settlebank.co.kr kicc.co.kr \
    easypay.co.kr ksnet.co.kr kspay.co.kr smartropay.co.kr allatpay.com billgate.net kiwoompay.co.kr payletter.com \
    payple.kr payapp.kr iamport.kr iamport.co portone.io bootpay.co.kr eximbay.com vpay.co.kr bankpay.or.kr \
    stripe.com paypal.com braintreegateway.com adyen.com checkout.com squareup.com klarna.com worldpay.com \
    authorize.net pay.google.com payments.amazon.com shop.app";

pub fn is_gateway(url: &str) -> bool {
    let Ok(parsed) = Url::parse(url) else { return false };
    // With a dot in front, a domain can be matched only at the start of a label.
    let host = format!(".{}", parsed.host_str().unwrap_or_default());
    // A gateway's own home page and manuals take no payments.
    let is_information = [".docs.", ".developers.", ".www."].iter().any(|start| host.starts_with(start));
    if is_information && !url.contains("/checkout") {
        return false;
    }
    GATEWAYS.split_whitespace().any(|domain| host.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.')))
}
