//! Classifiers from LIBSVM and CSV files.

use crate::shell::{Shell, number};

#[test]
fn a_csv_model_finds_its_columns_by_name() {
    let shell = Shell::new();
    shell.write(
        "fruit",
        "kind;size;skin\n\"a;b\";1;green\n\"a;b\";2;green\nmelon;20;striped\nmelon;25;green\n",
    );
    assert_eq!(shell.json("train fruit -o m --label-column kind")["task"], "multiclass");
    assert_eq!(number(&shell.json("eval m fruit"), "accuracy"), 1.0);
    shell.write("new", "id;skin;size\n7;green;1,5\n\n8;blue;30\n");
    let expected = "id;skin;size;predicted\n7;green;1,5;\"a;b\"\n\n8;blue;30;melon\n";
    assert_eq!(shell.run("predict m < new", 0).0, expected);
    assert!(shell.run("eval m new", 1).1.contains("new: there is no column `kind`"));
    shell.run("train fruit -o m --label-column kind --format conll", 2);
}

#[test]
fn a_libsvm_index_means_the_same_in_every_file() {
    let shell = Shell::new();
    shell.write("rows", "1,5 0:1 2:1\n3 0:1 4000000000:1\n");
    assert_eq!(shell.json("train rows -o m")["task"], "multilabel");
    shell.write("new", "1 2:1\n4000000000:1\n");
    assert_eq!(shell.run("predict m new", 0).0, "1 2:1\t1,5\n4000000000:1\t3\n");
    assert_eq!(number(&shell.json("eval m rows"), "hamming_loss"), 0.0);
    assert!(shell.run("train rows -o m --costs ordinal", 1).1.contains("sets of labels"));
}

#[test]
fn costs_are_checked_and_belong_to_the_checkpoint() {
    let shell = Shell::new();
    shell.write("rows", "1 1:1\n2 1:2\n4 1:3\n");
    shell.write("costs", "0,1,1\n1,0,-1\n1,1,0\n");
    assert!(shell.run("train rows -o m --costs costs", 1).1.contains("costs:2: column 3"));
    shell.run("train rows -o costs --costs costs", 2);
    shell.run("train rows -o m --costs ordinal --loss log", 2);
    shell.run("train rows -o m --costs ordinal --checkpoint c --passes 9", 0);
    shell.run("train rows -o m --checkpoint c --resume --passes 19", 1);
}
