use super::*;

#[tokio::test]
async fn a_page_gives_what_a_reader_sees() {
    let page = r#"<!doctype html><title>Q&amp;A</title><style>p { color: red }</style>
        <script>let a = "<p>code</p>";</script><!-- remark -->
        <p>Caf&eacute;   <b>op</b>ens <img src=x alt="A door"> at&nbsp;&#57;.<br>Come in.
        <table><tr><th>Day<th>Hours<tr><td>Mon<td>9</table><pre>a  b</pre><p hidden>Unseen"#;
    let text = "Q&A\nremark\n\nCafé opens at 9.\nA door\nCome in.\n\nDay\tHours\nMon\t9\n\na  b\n\nUnseen";
    assert_eq!(text_of("text/html", page).await, text);
}

#[tokio::test]
async fn the_charset_reaches_the_child() {
    assert_eq!(text_of("text/html; charset=iso-8859-1", b"<p>caf\xe9").await, "café");
}

#[tokio::test]
async fn a_page_of_scripts_has_no_text() {
    assert_eq!(read("text/html", "<body> <script>go()</script> </body>").await.0, Reading::NoText);
}

#[tokio::test]
async fn depth_is_no_obstacle() {
    assert_eq!(text_of("text/html", "<div><b>".repeat(50_000) + "deep").await, "deep");
}

#[tokio::test]
async fn a_reading_can_move_between_threads() {
    assert_eq!(tokio::spawn(text_of("text/html", "<p>moved")).await.unwrap(), "moved");
}

#[tokio::test]
async fn headings_are_marked() {
    assert_eq!(
        text_of("text/html", "<h1></h1>Intro<h2> Back<b>ups</b></h2>Nightly").await,
        "Intro\n\n## Backups\n\nNightly"
    );
}

#[tokio::test]
async fn an_empty_cell_keeps_its_column() {
    let page = "<table><tr><th>Role<th>Read<th>Delete<tr><td>Intern<td><td>yes<tr><td><td>yes<td><tr><td colspan=2>Guest<td>no</table>End";
    assert_eq!(text_of("text/html", page).await, "Role\tRead\tDelete\nIntern\t\tyes\n\tyes\nGuest\t\tno\n\nEnd");
}

#[tokio::test]
async fn an_element_that_closes_itself_hides_nothing() {
    for tag in ["<script src='a.js'/>", "<svg><style/></svg>", "<svg><title/></svg>", "<iframe/>"] {
        assert_eq!(
            text_of("text/html", format!("<?xml version='1.0'?><![if !x]><p>One{tag}<p>Two<script>go()</script>"))
                .await,
            "One\n\nTwo",
            "{tag}"
        );
    }
}
