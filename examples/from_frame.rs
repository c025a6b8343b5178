//! From a polars frame with the caller's own ids to recommendations. The ratings are synthetic.

use tchrec::{Dataset, History, Lab, ReadOptions, polars::prelude::*};

fn main() -> anyhow::Result<()> {
    // Readers 0, 2, 4... like the even books, and the others the odd ones.
    let pairs = || {
        (0..60)
            .flat_map(|reader| (0..20).map(move |book| (reader, book)))
            .filter(|(reader, book)| (reader + 2 * book) % 5 > 0)
    };
    let frame = df!(
        "reader" => pairs().map(|(reader, _)| format!("reader-{reader}")).collect::<Vec<_>>(),
        "book" => pairs().map(|(_, book)| format!("book-{book}")).collect::<Vec<_>>(),
        "stars" => pairs().map(|(reader, book)| if reader % 2 == book % 2 { 5 } else { 2 }).collect::<Vec<_>>(),
    )?;

    let data = Dataset::from_frame(&frame, &ReadOptions::default())?;
    let run = Lab::default().train("bayes", &[], &data)?;
    println!("test RMSE {:?}", run.record.test.get("rmse"));
    println!("{:?}", run.recommender.predict(&[("reader-0", "book-10")])?);
    for entry in run.recommender.for_history(&History::rated([("book-1", 5.0), ("book-2", 2.0)]), 3)? {
        println!("{} {:.2}", entry.item, entry.score);
    }
    Ok(())
}

#[test]
fn runs() -> anyhow::Result<()> {
    main()
}
