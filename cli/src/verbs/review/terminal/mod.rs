//! Reviewing at the terminal: what each key does.

mod page;
mod queue;
mod screen;

use std::{
    io::stdout,
    time::{Duration, Instant},
};

use anyhow::Result;
use oml_api::{Client, ClientError};
use oml_domain::{Code, Name, review::Decision};
use ratatui::{
    DefaultTerminal,
    crossterm::{
        event::{
            self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers,
        },
        execute,
    },
};

use self::{
    queue::{Item, Queue},
    screen::View,
};
use super::NOTHING;
use crate::{failure, out};

/// An approval must follow the item's showing, and any earlier `a`, by this long, so that typing ahead approves nothing.
const A_LOOK: Duration = Duration::from_millis(250);
/// A key that is held down comes again within this.
const REPEAT: Duration = Duration::from_millis(90);

enum Step {
    Stay,
    Go(usize),
    Decide(Decision, Option<String>),
    Quit,
}

pub async fn run(client: &Client, workarea: Option<Name>) -> Result<()> {
    let mut queue = Queue::open(client, workarea).await?;
    if queue.items.is_empty() {
        out::note(NOTHING);
        return Ok(());
    }
    let outcome = async {
        let mut terminal = ratatui::try_init()?;
        // What is pasted is then never taken for keys.
        execute!(stdout(), EnableBracketedPaste)?;
        sit(&mut terminal, &mut queue).await
    };
    let outcome = outcome.await;
    execute!(stdout(), DisableBracketedPaste).and(ratatui::try_restore()).ok();
    queue.close().await;
    out::note(format_args!(
        "{} approved, {} rejected, {} left for later.",
        queue.approved,
        queue.rejected,
        queue.items.len()
    ));
    outcome
}

async fn sit(terminal: &mut DefaultTerminal, queue: &mut Queue<'_>) -> Result<()> {
    let (mut at, mut said) = (0, String::new());
    loop {
        if at >= queue.items.len() {
            queue.lease().await?;
        }
        if queue.items.is_empty() {
            return Ok(());
        }
        if at >= queue.items.len() {
            (at, said) = (0, format!("{said} Only what you skipped is left.").trim().to_owned());
        }
        if let Err(error) = queue.fetch(at).await {
            said = format!("One claim is passed over. {}", passing(error)?);
            queue.remove(at);
            continue;
        }
        let (mut view, mut since) = (View::of(at, std::mem::take(&mut said)), Instant::now());
        loop {
            terminal.draw(|frame| view.draw(frame, queue))?;
            let event = tokio::task::spawn_blocking(event::read).await??;
            match react(&mut view, &queue.items[at], event, &mut since) {
                Step::Stay => continue,
                Step::Quit => return Ok(()),
                Step::Go(to) => at = to,
                Step::Decide(Decision::Approve, _) if event::poll(REPEAT)? => {
                    since = Instant::now();
                    continue;
                }
                Step::Decide(decision, reason) => match queue.decide(at, decision, reason).await {
                    Ok(outcome) => said = outcome,
                    Err(error) => {
                        view.said = passing(error)?;
                        continue;
                    }
                },
            }
            break;
        }
    }
}

/// What to tell of a failure after which the reviewer can go on.
fn passing(error: anyhow::Error) -> Result<String> {
    match error.downcast_ref() {
        Some(ClientError::Refused(problem)) if problem.code == Code::BadKey => Err(error),
        Some(call) => Ok(failure::explain(call)),
        None => Err(error),
    }
}

fn react(view: &mut View, item: &Item, event: Event, since: &mut Instant) -> Step {
    let key = match event {
        Event::Key(KeyEvent { code: KeyCode::Char('c'), modifiers: KeyModifiers::CONTROL, .. }) => return Step::Quit,
        Event::Key(KeyEvent { code, kind: KeyEventKind::Press, modifiers, .. })
            if (modifiers - KeyModifiers::SHIFT).is_empty() =>
        {
            code
        }
        Event::Paste(text) => {
            view.asked.iter_mut().for_each(|(_, typed)| typed.push_str(&text));
            return Step::Stay;
        }
        _ => return Step::Stay,
    };
    if let Some((decision, typed)) = &mut view.asked {
        match (key, item) {
            (KeyCode::Char(letter), _) => typed.push(letter),
            (KeyCode::Backspace, _) => _ = typed.pop(),
            (KeyCode::Esc, _) => view.asked = None,
            (KeyCode::Enter, Item::Claim(..)) if typed.trim().is_empty() => {}
            // Letters before it were meant for something else.
            (KeyCode::Enter, Item::Proposal(..)) if *decision == Decision::Approve && !typed.is_empty() => {
                view.asked = None
            }
            (KeyCode::Enter, _) => return Step::Decide(*decision, view.asked.take().map(|(_, typed)| typed)),
            _ => {}
        }
        return Step::Stay;
    }
    let is_deliberate = key == KeyCode::Char('a') && std::mem::replace(since, Instant::now()).elapsed() > A_LOOK;
    match (key, item) {
        // Otherwise a claim could hide its poison below a screenful of blank lines.
        (KeyCode::Char('a'), _) if !view.is_read => view.top = view.unread(),
        (KeyCode::Char('a'), Item::Claim(..)) if is_deliberate => return Step::Decide(Decision::Approve, None),
        // It can be an erasure.
        (KeyCode::Char('a'), Item::Proposal(..)) => view.asked = Some((Decision::Approve, String::new())),
        (KeyCode::Char('r'), _) => view.asked = Some((Decision::Reject, String::new())),
        (KeyCode::Char('s') | KeyCode::Right, _) => return Step::Go(view.at + 1),
        (KeyCode::Char('p') | KeyCode::Left, _) => return Step::Go(view.at.saturating_sub(1)),
        (KeyCode::Char('q'), _) => return Step::Quit,
        (KeyCode::Char('j') | KeyCode::Down, _) => view.top += 1,
        (KeyCode::Char('k') | KeyCode::Up, _) => view.top = view.top.saturating_sub(1),
        (KeyCode::Char(' ') | KeyCode::PageDown, _) => view.top += view.rows,
        (KeyCode::Char('b') | KeyCode::PageUp, _) => view.top = view.top.saturating_sub(view.rows),
        _ => {}
    }
    Step::Stay
}
