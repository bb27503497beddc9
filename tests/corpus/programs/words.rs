// Draws in much of the standard library, generic and inlined.
use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;
use std::sync::mpsc;

fn main() {
    let (sender, receiver) = mpsc::channel();
    let reader = std::thread::spawn(move || {
        for line in std::io::stdin().lock().lines().flatten() {
            line.split_whitespace().for_each(|word| sender.send(word.to_lowercase()).unwrap());
        }
    });
    let mut counts: HashMap<String, usize> = HashMap::new();
    for word in receiver {
        *counts.entry(word).or_default() += 1;
    }
    reader.join().unwrap();

    let mut by_count: BTreeMap<usize, Vec<&String>> = BTreeMap::new();
    for (word, count) in &counts {
        by_count.entry(*count).or_default().push(word);
    }
    for (count, words) in by_count.iter_mut().rev() {
        words.sort();
        println!("{:.3} {:?}", *count as f64 / counts.len() as f64, words);
    }
}
