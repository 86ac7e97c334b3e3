//! The few words of a document that the worker has not written already.

use chrono::{Datelike, NaiveDate};
use waypost_shared::{
    Won,
    plan::{Hop, Item, Language, Transport},
    text::{grouped, won},
};

#[derive(Clone, Copy)]
pub struct Words(pub Language);

impl Words {
    fn pick<T>(self, korean: T, english: T) -> T {
        match self.0 {
            Language::Korean => korean,
            Language::English => english,
        }
    }

    /// `number` counts from 1.
    pub fn day(self, number: u32, date: NaiveDate) -> String {
        let weekday = ["월", "화", "수", "목", "금", "토", "일"]
            [date.weekday().num_days_from_monday() as usize];
        self.pick(
            format!("{number}일차 {} ({weekday})", date.format("%-m월 %-d일")),
            format!("Day {number}, {}", date.format("%a %-d %b")),
        )
    }

    pub fn nothing_planned(self) -> &'static str {
        self.pick("이동만 하는 날입니다.", "This day is for the journey.")
    }

    pub fn when(self, item: &Item) -> String {
        match item.start.as_ref().zip(item.end.as_ref()) {
            Some((start, end)) => format!("{start}–{end}"),
            None => self.pick("숙박", "Night").into(),
        }
    }

    pub fn cost(self, item: &Item) -> String {
        match (item.unit_price, item.units) {
            (0, _) => self.pick("무료", "free").into(),
            (price, 1) => self.money(price),
            (price, units) => format!("{} × {units}", self.money(price)),
        }
    }

    pub fn total(self, total: Won) -> String {
        format!("{}: {}", self.pick("합계", "Total"), self.money(total))
    }

    fn money(self, amount: Won) -> String {
        self.pick(format!("{}원", grouped(amount)), won(amount))
    }

    pub fn hop(self, Hop { minutes, by }: Hop) -> String {
        let (korean, english) = match by {
            Some(Transport::Walk) => ("걸어서", "on foot"),
            Some(Transport::Car) => ("차로", "by car"),
            Some(Transport::Transit) => ("대중교통으로", "by public transport"),
            None => ("이동", "of travel"),
        };
        self.pick(
            format!("{korean} 약 {minutes}분"),
            format!("about {minutes} min {english}"),
        )
    }

    /// Why the item is there, and whether its hours should be checked.
    pub fn remarks(self, item: &Item) -> String {
        let unknown = self.pick("영업시간 확인 필요", "opening hours unknown");
        let mut remarks = vec![item.why.as_str()];
        remarks.extend(item.hours_unknown.then_some(unknown));
        remarks.retain(|remark| !remark.is_empty());
        remarks.join(" · ")
    }

    pub fn columns(self) -> &'static str {
        self.pick(
            "| 시간 | 장소 | 지역 | 가격 | 가는 길 | 설명 | 지도 |",
            "| Time | Place | District | Price | Getting there | Why | Map |",
        )
    }

    pub fn map(self) -> &'static str {
        self.pick("지도", "map")
    }

    /// A link to the map that the reader is most likely to have.
    pub fn map_link(self, item: &Item) -> String {
        let Item { lat, lng, .. } = item;
        self.pick(
            format!("https://map.kakao.com/link/map/{lat:.5},{lng:.5}"),
            format!("https://maps.google.com/?q={lat:.5},{lng:.5}"),
        )
    }
}
