//! Turns HTML and XML documents into Markdown. Many sites give them under the name of an Excel or HWP file.

mod element;
mod excel_styles;
mod html;
mod xml;

use std::sync::LazyLock;

use regex::Regex;

use super::blocks;
use crate::text::pattern;

/// Any other text is returned as it is.
pub fn to_markdown(text: String) -> String {
    match xml::parse(&text).or_else(|| is_html(&text).then(|| html::parse(&text))) {
        Some(blocks) => blocks::to_markdown(&blocks),
        None => text.replace("\r\n", "\n"),
    }
}

/// Text that only mentions a tag is not HTML, and neither is CSV, JSON or XML that has HTML in a field.
fn is_html(text: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?is)^\s*(?<lead>[^<",\t]*)(<\?[^>]*>\s*|<!--.*?-->\s*)*"#,
            "<(!doctype|html|head|body|meta|base|link|title|style|script|table|form|input|center|div|section|article|",
            r"header|main|span|font|strong|img|[ou]l|h[1-6]|[bh]r|[abp])[\s/>]",
        ))
    });
    static STRUCTURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)<html[\s>]|<table[\s>].*<t[dh][\s>]"));
    let Some(start) = START.captures(text) else { return false };
    STRUCTURE.is_match(text) && (start["lead"].is_empty() || text.trim_end().ends_with('>'))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::fuzz;

    const TABLE: &str = "| 구분 | 금액 |\n| --- | --- |\n| 여권 | 5<br>천 |\n| 여권 | 7 |";
    const SAMPLES: [&str; 3] = [
        "<meta charset=euc-kr><style>td{}</style><table><tr><th>구분<th>금액\
        <tr><td rowspan=2><b>여</b>권<td>5<br>천<tr><td>\n7&nbsp;</table>",
        "<?xml version='1.0'?><Workbook xmlns:ss='s'><Worksheet><Table><Row><Cell><Data>구분</Data></Cell>\
        <Cell><Data>금액</Data></Cell></Row><Row><Cell ss:MergeDown='1'><Data>여권</Data></Cell>\
        <Cell><Data>5&#10;천</Data></Cell></Row><Row><Cell ss:Index='2'><Data>7</Data></Cell></Row>\
        </Table></Worksheet></Workbook>",
        "<HWPML><HEAD>바탕</HEAD><BODY><P><TABLE><ROW><CELL><P><CHAR>구분</CHAR></P></CELL><CELL><P><CHAR>금액</CHAR></P>\
        </CELL></ROW><ROW><CELL RowSpan='2'><P><CHAR>여권</CHAR></P></CELL><CELL><P><CHAR>5<LINEBREAK/>천</CHAR></P>\
        </CELL></ROW><ROW><CELL><P><CHAR>7</CHAR></P></CELL></ROW></TABLE></P></BODY></HWPML>",
    ];

    #[test]
    fn each_markup_gives_the_same_table_and_other_text_stays() {
        for sample in SAMPLES {
            assert_eq!(to_markdown(sample.to_owned()), TABLE, "{sample}");
        }
        for text in [
            "a,b\n<table>,2",
            "<items><item>1</item></items>",
            "<공고> 안내\n<table of contents>\n1. a<b 인 경우",
            "1,<table><tr><td>가</table>",
        ] {
            assert_eq!(to_markdown(text.to_owned()), text);
        }
    }

    #[test]
    fn damaged_markup_gives_no_more_than_a_few_times_its_length() {
        for text in fuzz::damaged(&SAMPLES, 1000) {
            assert!(to_markdown(text.clone()).len() <= 4 * text.len(), "{text}");
        }
    }

    #[test]
    fn html_gives_the_values_that_a_browser_shows() {
        let html = "명단<br><table><thead><tr><th rowspan=2>구분<th>금액<tbody><tr><td>여권<td><s>5000</s>3000\
            <tr><td>비자<td><span style='display: none'>9</span><i hidden>8</i>100</table>\
            <ol start=3><li><p>셋<li value=7>일곱<ol type=a><li>가</ol><li>여덟</ol>";
        let table = "| 구분 | 금액 |\n| --- | --- |\n| 여권 | ~~5000~~3000 |\n| 비자 | 100 |";
        assert_eq!(to_markdown(html.to_owned()), format!("명단\n\n{table}\n\n3. 셋\n7. 일곱\na. 가\n8. 여덟"));
    }

    #[test]
    fn excel_xml_keeps_its_rows_and_number_formats() {
        let xml = "<Workbook><Styles><Style ID='p'><NumberFormat Format='0.0%'/></Style><Style ID='q' Parent='p'/>\
            <Style ID='d'><NumberFormat Format='Short Date'/></Style></Styles>\
            <Worksheet><Table><Column Index='2' StyleID='q'/>\
            <Row><Cell MergeDown='1'><Data>서울</Data></Cell>\
            <Cell MergeDown='1'><Data Type='Number'>0.123</Data></Cell></Row>\
            <Row Index='3'><Cell><Data>부산</Data></Cell>\
            <Cell StyleID='d'><Data Type='DateTime'>2025-01-01T00:00:00.000</Data></Cell></Row>\
            </Table></Worksheet></Workbook>";
        assert_eq!(to_markdown(xml.to_owned()), "| 서울 | 12.3% |\n| --- | --- |\n| 부산 | 2025-01-01 |");
    }
}
