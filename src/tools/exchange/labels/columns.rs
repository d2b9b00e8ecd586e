//! This module knows the columns of a file of labels, and the English and Korean names that people give them.

use strum::VariantArray;

use crate::text::fold;

/// A column of a file of labels. It is displayed as the name that an export gives it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum LabelColumn {
    Task,
    Repeat,
    Annotator,
    Outcome,
    Primary,
    Secondary,
    Step,
    Note,
    Adjudicates,
    Blind,
    Made,
    Attempt,
    Id,
    Run,
}

impl LabelColumn {
    /// Returns the column that a header names. A header may add an explanation in brackets, as in `결과(O/X)`.
    pub fn named(header: &str) -> Option<Self> {
        let header = fold(header).replace(['_', '-', '*', '"'], "");
        let find = |name: &str| Self::VARIANTS.iter().copied().find(|column| column.names().contains(&name));
        find(&header.replace(['(', ')'], "")).or_else(|| find(header.split_once('(')?.0))
    }

    /// Returns the column's names, in the form that [`fold`] gives and without separators.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Task => &[
                "task",
                "taskid",
                "과제",
                "과제id",
                "과제번호",
                "과제아이디",
                "태스크",
                "태스크id",
                "작업id",
                "문항",
                "문항id",
                "문항번호",
                "문제id",
                "문제번호",
            ],
            Self::Repeat => &["repeat", "반복", "회차", "반복회차"],
            Self::Annotator => &[
                "annotator",
                "평가자",
                "검토자",
                "검수자",
                "주석자",
                "작업자",
                "작성자",
                "채점자",
                "판정자",
                "담당자",
                "라벨러",
                "어노테이터",
                "이름",
            ],
            Self::Outcome => {
                &["outcome", "label", "결과", "판정", "평가", "성공여부", "판정결과", "평가결과", "라벨", "레이블"]
            }
            Self::Primary => &[
                "primary",
                "primarymode",
                "failuremode",
                "실패유형",
                "실패모드",
                "실패원인",
                "주유형",
                "주요유형",
                "주실패유형",
                "주원인",
                "유형",
            ],
            Self::Secondary => &[
                "secondary",
                "secondarymodes",
                "부유형",
                "보조유형",
                "부가유형",
                "부실패유형",
                "보조실패유형",
                "부원인",
            ],
            Self::Step => &["step", "단계", "스텝", "실패단계", "오류단계"],
            Self::Note => &["note", "notes", "comment", "comments", "memo", "메모", "비고", "노트", "의견", "코멘트"],
            Self::Adjudicates => &["adjudicates", "조정", "중재", "최종판정여부"],
            Self::Blind => &["blind", "블라인드"],
            Self::Made => &["made", "작성일", "작성일시", "작성시각", "평가일", "평가일시", "날짜", "일시"],
            Self::Attempt => &["attempt", "시도"],
            Self::Id => &["id", "라벨id"],
            Self::Run => &["run", "실행"],
        }
    }
}
