//! Everyday Rust: formatting, hashing, trees and sorting. Usage: words ROUNDS
use std::collections::{BTreeMap, HashMap};

fn make_words(mut state: u64) -> Vec<String> {
    let mut next = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        state >> 48
    };
    (0..100_000).map(|_| format!("word{}", next())).collect()
}

fn one_round(seed: u64) -> usize {
    let mut words = make_words(seed);
    let mut counts = HashMap::new();
    for word in &words {
        *counts.entry(word.clone()).or_insert(0usize) += 1;
    }
    let ordered: BTreeMap<_, _> = counts.into_iter().collect();
    words.sort();
    words.iter().map(|word| ordered[word]).sum()
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    println!("{}", (0..rounds).map(one_round).sum::<usize>());
}
