//! Trends: outcomes, times, noisy alerts and tokens.

use axum::response::Response;
use maud::{Markup, html};

use super::{View, Visit, address, parts};
use crate::{
    chat,
    session::Outcome,
    store::overview::{Day, Spread, Trends},
    text,
    web::{
        ApiError,
        api::{
            Params,
            overview::{self, Span},
        },
    },
};

pub async fn page(visit: Visit, span: Result<Params<Span>, ApiError>) -> Response {
    let view = async {
        let (app, person) = visit.asks();
        let trends = overview::trends(app, person, span?).await?.0;
        let content = html! {
            div.heading {
                h1 { "Trends" }
                nav.switch aria-label="Period" {
                    @for days in [7, 30, 90] {
                        a href={ "trends?days=" (days) } aria-current=[(days == trends.days.len()).then_some("true")] { (days) " days" }
                    }
                }
            }
            @if trends.sessions == 0 { (parts::nothing("No session has finished in this time.")) } @else { (figures(&trends)) }
            p.dim.more { "Finished sessions, by the day in UTC on which they opened. Counted " (parts::when(trends.as_of)) "." }
        };
        Ok(View { title: "Trends".into(), content })
    };
    visit.show(view).await
}

fn figures(trends: &Trends) -> Markup {
    let count = |outcome: &Outcome| trends.outcomes.get(outcome.as_str()).copied().unwrap_or(0);
    let mut outcomes: Vec<_> = Outcome::ALL.into_iter().filter(|outcome| count(outcome) > 0).collect();
    outcomes.sort_by_key(|outcome| std::cmp::Reverse(count(outcome)));
    let most_times = trends.noisiest.first().map_or(1, |noise| noise.times);
    html! {
        dl.tiles {
            (tile("Sessions", &parts::number(trends.sessions), &format!("{} fixed", parts::number(count(&Outcome::Fixed)))))
            (time("Time to diagnosis", trends.to_diagnosis.as_ref()))
            (time("Time to fix", trends.to_fix.as_ref()))
            (tile("Tokens", &parts::number(trends.tokens), &format!("{} a session", parts::number(trends.tokens / trends.sessions))))
        }
        div.halves {
            section { h2 { "Sessions a day" span.dim { "the fixed ones in green" } } (bars(&trends.days, |day| (day.sessions, day.fixed))) }
            section { h2 { "Tokens a day" } (bars(&trends.days, |day| (day.tokens, 0))) }
            section {
                h2 { "Outcomes" }
                ul.rows { @for outcome in &outcomes {
                    li { a.row.share href=(address("history", [("outcome", outcome.as_str())])) {
                        span { (parts::badge(parts::tone_of(*outcome), chat::outcome_words(*outcome))) }
                        meter value=(count(outcome)) max=(trends.sessions) {}
                        strong { (parts::number(count(outcome))) }
                    } }
                } }
            }
            section {
                h2 { "Noisiest alerts" }
                ul.rows { @for noise in &trends.noisiest {
                    li { a.row.share href=(address("history", [("q", noise.alert.as_str())]))
                        title={ (parts::number(noise.fixed)) " fixed, " (parts::number(noise.tokens)) " tokens" } {
                        span { (text::visible(&noise.alert)) }
                        meter value=(noise.times) max=(most_times) {}
                        strong { (parts::number(noise.times)) }
                    } }
                } }
                @if trends.noisiest.is_empty() { (parts::nothing("There were only tasks.")) }
            }
        }
    }
}

fn tile(label: &str, figure: &str, aside: &str) -> Markup {
    html! { div.card { dt { (label) } dd { strong { (figure) } span.dim { (aside) } } } }
}

fn time(label: &str, spread: Option<&Spread>) -> Markup {
    match spread {
        Some(spread) => tile(
            label,
            &parts::seconds(spread.median),
            &format!("median; 90% within {}", parts::seconds(spread.ninetieth_percentile)),
        ),
        None => tile(label, "–", "none yet"),
    }
}

/// `amounts` gives a day's whole, and the part of it that is drawn in green.
fn bars(days: &[Day], amounts: fn(&Day) -> (u64, u64)) -> Markup {
    let most = days.iter().map(|day| amounts(day).0).max().unwrap_or(0);
    let height = |amount: u64| (amount as f64 * 100.0 / most.max(1) as f64).ceil();
    html! {
        figure.card.bars {
            span.dim { @if most == 0 { "none" } @else { "at most " (parts::number(most)) } }
            svg viewBox={ "0 0 " (days.len() * 10) " 100" } preserveAspectRatio="none" role="img" aria-label="One bar for each day" {
                @for (index, day) in days.iter().enumerate() {
                    @let (all, good) = amounts(day);
                    g {
                        title { (day.date) ": " (parts::number(all)) }
                        rect x=(index * 10 + 1) width="8" y=(100.0 - height(all)) height=(height(all)) {}
                        rect.good x=(index * 10 + 1) width="8" y=(100.0 - height(good)) height=(height(good)) {}
                    }
                }
            }
            figcaption.dim { @for day in days.first().into_iter().chain(days.last()) { span { (day.date) } } }
        }
    }
}
