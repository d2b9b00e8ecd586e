//! Turns HTML and XML documents into Markdown. Many sites give them under the name of an Excel or HWP file.

mod html;
mod xml;

use std::sync::LazyLock;

use regex::Regex;

use super::blocks;
use crate::text::pattern;

/// Any other text is returned as it is.
pub fn to_markdown(text: String) -> String {
    static HTML: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)^\s*(<.*)?<(html|table)[\s>]"));
    match xml::parse(&text).or_else(|| HTML.is_match(&text).then(|| html::parse(&text))) {
        Some(blocks) => blocks::to_markdown(&blocks),
        None => text.replace("\r\n", "\n"),
    }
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
        for text in ["a,b\n<table>,2", "<items><item>1</item></items>"] {
            assert_eq!(to_markdown(text.to_owned()), text);
        }
    }

    #[test]
    fn damaged_markup_gives_no_more_than_a_few_times_its_length() {
        for text in fuzz::damaged(&SAMPLES, 1000) {
            assert!(to_markdown(text.clone()).len() <= 4 * text.len(), "{text}");
        }
    }
}
