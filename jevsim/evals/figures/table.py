"""Every figure that jevsim reports, with its gate.

To add a figure, declare it in its group here, and put its `Estimate` under the same key in the
`estimates` that the group describes. Pages, flags and Python arguments follow from the declaration,
and `python -m scripts.reference` writes it into the docs.

A key keeps its meaning for good, since stored results and published folders name it. A figure whose
definition changes gets a new key.
"""

from dataclasses import replace

from jevsim.evals.figures.figure import Command, Figure, FigureGroup, GateRule

# These belong to several groups, which may word the method for their own checks.
_ACCURACY = Figure(
    key="accuracy",
    name="Accuracy on decided",
    meaning="When the judge gives a verdict or an answer, this is how often it is right.",
    method="Right verdicts, over the checks labelled pass or fail that the judge decided.",
    better="high",
    column="Accuracy",
    gate=GateRule("min_accuracy", "accuracy"),
)
_ACCURACY_ON_ALL = Figure(
    key="accuracyOnAll",
    name="Accuracy on all",
    meaning="This is how often the judge is right, if leaving a check undecided counts as wrong.",
    method="Verdicts and answers that agree with their label, over all the labelled checks "
    "except those that every run rightly skipped.",
    better="high",
    column="Accuracy on all",
)
_ALWAYS_PASSING = Figure(
    key="alwaysPassing",
    name="Always passing",
    meaning="This is how often a judge that passes everything, and finds no failure, is right.",
    method="Checks labelled pass, over the checks labelled pass or fail.",
    better=None,
    tile="if measured",
)
_ANY_FLIP_RATE = Figure(
    key="anyFlipRate",
    name="Flipped on a repeat",
    meaning="This is how often any repeat of a case gives another answer than the first.",
    method="Checks with a status that differs from repeat 0, over the repeated checks that were "
    "judged.",
    better="low",
    tile="if measured",
)
_AUROC = Figure(
    key="auroc",
    name="AUROC",
    meaning="This is how well probabilities or scores tell two classes apart; 0.5 is chance.",
    method="The chance that a labelled failure has a higher fail score than a labelled pass.",
    unit="decimal",
    better="high",
    tile="if measured",
)
_MIN_AUROC = GateRule("min_auroc", "AUROC")
_BRIER = Figure(
    key="brier",
    name="Brier score",
    meaning="This is how far the judge's probabilities are from what was true, check by check.",
    method="The mean squared error of the fail probability, over the same checks as the ECE.",
    unit="decimal",
    better="low",
    tile="if measured",
)
_ECE = Figure(
    key="expectedCalibrationError",
    name="Calibration error (ECE)",
    meaning="This is how far the judge's probabilities are from how often they come true.",
    method="The mean gap in five bins of the fail probability, over at least 20 checks labelled "
    "pass or fail that one probability decides.",
    unit="decimal",
    better="low",
    tile="if measured",
    column="ECE",
    gate=GateRule("max_ece", "ECE"),
)
_FAILURE_RATE = Figure(
    key="failureRate",
    name="True failure rate",
    meaning="This is the share of checks that truly fail, allowing for the judge's errors.",
    method="From the labels and the way they were picked, over all the checks of a rubric.",
    better="low",
)
_FLIP_RATE = Figure(
    key="flipRate",
    name="Flipped, repeat 0 to 1",
    meaning="This is how often a check comes out differently when it is judged a second time.",
    method="Checks whose status differs between repeats 0 and 1, over those that have both.",
    better="low",
    tile="if measured",
)
_JUDGED_FAILURE_RATE = Figure(
    key="judgedFailureRate",
    name="Judged to fail",
    meaning="This is the share of checks that the judge failed, rightly or not.",
    method="Failed checks, over all the checks of a rubric.",
    better=None,
)
_POINTS_OVER_A = Figure(
    key="difference",
    name="Points over A",
    meaning="This is how much more often a run is right than run A.",
    method="The paired difference in accuracy on all, in percentage points.",
    unit="points",
    better="high",
    column="Points over A",
)
_PRECISION = Figure(
    key="precision",
    name="Failure precision",
    meaning="When the judge says fail, this is how often it is right.",
    method="True failures, over the checks labelled pass or fail that the judge failed.",
    better="high",
    column="Precision",
)
_RECALL_ON_ALL = Figure(
    key="recallOnAll",
    name="Recall on all",
    meaning="Of all the true failures, this is how many the judge catches.",
    method="Failed checks, over the checks labelled fail, the undecided too.",
    better="high",
    column="Recall",
)
_RECALL_OVER_A = Figure(
    key="recallDifference",
    name="Recall over A",
    meaning="This is how many more of the true failures are caught than in run A.",
    method="The paired difference in recall on all, in percentage points.",
    unit="points",
    better="high",
    column="Recall over A",
)
_PRECISION_OVER_A = Figure(
    key="precisionDifference",
    name="Precision over A",
    meaning="This is how much more often a verdict of fail is right than in run A.",
    method="The paired difference in failure precision, in percentage points.",
    unit="points",
    better="high",
    column="Precision over A",
)
_REVIEW_RATE = Figure(
    key="reviewRate",
    name="Review rate",
    meaning="This is how often the judge sends a check that it did not skip to review.",
    method="Checks in review, over the checks labelled pass or fail that were not skipped.",
    better="low",
    tile="never",
    gate=GateRule("max_review_rate", "review rate", if_missed="incomplete"),
)
_UNDECIDED = Figure(
    key="undecided",
    name="Undecided",
    meaning="This is how often the judge gives no verdict where the label has one.",
    method="Checks labelled pass or fail that are in review or skipped, over all the labelled.",
    better="low",
)

VERDICTS = FigureGroup(
    "Verdicts against labels",
    "benchmark",
    "the sections of `result` and of `result.sentences`. Their `slices` have the main ones",
    replace(_PRECISION, gate=GateRule("min_precision", "precision")),
    Figure(
        key="recall",
        name="Failure recall",
        meaning="Of the true failures that the judge decides, this is how many it catches.",
        method="Failed checks, over the checks labelled fail that the judge decided.",
        better="high",
        column="Recall",
        gate=GateRule("min_recall", "recall"),
    ),
    Figure(
        key="f1",
        name="F1",
        meaning="This is high only if both precision and recall are.",
        method="The harmonic mean of failure precision and failure recall.",
        better="high",
    ),
    _ACCURACY,
    _ALWAYS_PASSING,
    Figure(
        key="reviewRateOnBinary",
        name="Sent to review",
        meaning="This is how often the judge asks for a person where the label has a verdict.",
        method="Checks in review, over all the checks labelled pass or fail.",
        better="low",
        column="Review",
    ),
    _REVIEW_RATE,
    Figure(
        key="onBinary",
        name="Abstention rate",
        meaning="Of the checks that have a right verdict, this is how many the judge leaves open.",
        method="Checks in review or skipped, over all the checks labelled pass or fail.",
        better="low",
        tile="never",
        gate=GateRule("max_abstention_rate", "review and skip rate"),
    ),
    Figure(
        key="onLabelledFail",
        name="Abstained, labelled fail",
        meaning="This is how many of the true failures the judge leaves open.",
        method="Checks in review or skipped, over the checks labelled fail.",
        better="low",
    ),
    Figure(
        key="onLabelledPass",
        name="Abstained, labelled pass",
        meaning="This is how many of the true passes the judge leaves open.",
        method="Checks in review or skipped, over the checks labelled pass.",
        better="low",
    ),
    Figure(
        key="agreementRate",
        name="Abstained, labelled undecidable",
        meaning="This is how often the judge holds back where the label has no verdict either.",
        method="Checks in review or skipped, over the checks labelled review or skipped.",
        better="high",
        tile="if measured",
    ),
    _ANY_FLIP_RATE,
    _FLIP_RATE,
    replace(_AUROC, gate=_MIN_AUROC),
    _BRIER,
    _ECE,
    Figure(
        key="observedFailRate",
        name="Labelled fail",
        meaning="Of the checks with a similar chance of failing, this is how many truly fail.",
        method="For each of the calibration's `bins`, checks labelled fail over all in the bin.",
        better=None,
        tile="never",
    ),
)

AUTOMATION = FigureGroup(
    "At each threshold",
    "benchmark",
    "each of `result.automation.points`",
    Figure(
        key="decidedShare",
        name="Decided",
        meaning="This is the share of checks that get a pass or a fail, and so need no person.",
        method="Checks with a side that reaches the threshold, over the checks labelled pass or "
        "fail that have scores.",
        better="high",
        column="Decided",
    ),
    replace(_ACCURACY, method="Right verdicts, over the checks that it decides.", gate=None),
    Figure(
        key="failPrecision",
        name="Fail precision",
        meaning="When this threshold fails a check, this is how often it is right.",
        method="True failures, over the checks that it fails.",
        better="high",
        column="Fail precision",
    ),
    Figure(
        key="failRecall",
        name="Fail recall",
        meaning="Of all the true failures, this is how many this threshold catches.",
        method="Failed checks, over the labelled failures with scores, the undecided too.",
        better="high",
        column="Fail recall",
    ),
)

METRIC_SCORE = FigureGroup(
    "A metric's score",
    "benchmark",
    "`result.metrics`, for each metric that has labels",
    replace(
        _AUROC,
        method="The chance that a labelled failure has a lower score than a labelled pass.",
        tile="always",
        gate=_MIN_AUROC,
    ),
    replace(
        _ALWAYS_PASSING,
        method="Checks labelled pass, over the checks labelled pass or fail that have a score.",
    ),
    Figure(
        key="tunedPrecision",
        name="Precision, tuned threshold",
        meaning="When the threshold from the tuning run fails a check, this is how often it is "
        "right.",
        method="The fail precision on this run of the threshold that `--tuned-on` suggests.",
        better="high",
        tile="if measured",
        gate=GateRule("min_tuned_precision", "tuned precision"),
    ),
    Figure(
        key="tunedRecall",
        name="Recall, tuned threshold",
        meaning="This is how many true failures the threshold from the tuning run catches.",
        method="The fail recall on this run of the threshold that `--tuned-on` suggests.",
        better="high",
        tile="if measured",
        gate=GateRule("min_tuned_recall", "tuned recall"),
    ),
)

METRIC_THRESHOLDS = FigureGroup(
    "A metric at each threshold",
    "benchmark",
    "the `points`, `suggestion` and `certified` of each of `result.metrics`",
    AUTOMATION["failPrecision"],
    replace(
        AUTOMATION["failRecall"],
        method="Scores below the threshold, over the labelled failures that have a score.",
    ),
    replace(
        _ACCURACY,
        name="Accuracy",
        method="Right verdicts, over the checks labelled pass or fail that have a score.",
        gate=None,
    ),
)

METRIC_QUESTIONS = FigureGroup(
    "A metric's questions",
    "benchmark",
    "the `questions` of each of `result.metrics`",
    Figure(
        key="meanValue",
        name="Mean value",
        meaning="This is what a question earns on average, from 0 to 1.",
        method="The mean of its values, over the checks to which it applied, labelled or not.",
        unit="decimal",
        better=None,
        column="Mean",
    ),
    Figure(
        key="applied",
        name="Applied",
        meaning="This is how often a question counts towards the score.",
        method="Checks in which it did not drop out, over all the checks that have a score.",
        better=None,
        column="Applied",
    ),
    replace(
        _AUROC,
        name="AUROC alone",
        method="As for the score, of the question's values in the checks to which it applied.",
        column="AUROC alone",
    ),
)

WHOLE_RUN = FigureGroup(
    "Failure rate in the whole run",
    "benchmark",
    "`result.population`, by rubric",
    _JUDGED_FAILURE_RATE,
    replace(_FAILURE_RATE, gate=GateRule("max_failure_rate", "failure rate", holds_interval=True)),
)

UNLABELLED_CHECKS = FigureGroup(
    "Unlabelled checks",
    "benchmark",
    "`result.corrected`, for each rubric that has labels and at least 20 checks without one",
    replace(_JUDGED_FAILURE_RATE, method="Failed checks, over the rubric's unlabelled checks."),
    Figure(
        key="sensitivity",
        name="Sensitivity, on the labelled",
        meaning="This is how many of the true failures the judge fails.",
        method="Failed checks, over the checks labelled fail, those in review too.",
        better="high",
    ),
    Figure(
        key="specificity",
        name="Specificity, on the labelled",
        meaning="This is how many of the true passes the judge does not fail.",
        method="Checks that passed or are in review, over the checks labelled pass.",
        better="high",
    ),
    replace(
        _FAILURE_RATE,
        name="Corrected failure rate",
        method="The judged rate, corrected by sensitivity and specificity (Rogan-Gladen).",
    ),
)

ANSWERS = FigureGroup(
    "Answers against labels",
    "benchmark",
    "`result.answers`, for each question that has `answer` labels",
    Figure(
        key="spearman",
        name="Rank correlation (Spearman)",
        meaning="This is how well the judge orders cases as the raters do; 0 is chance.",
        method="For a score, the correlation of the ranks of the picked level and of the rating.",
        unit="decimal",
        better="high",
        column="Spearman",
    ),
    Figure(
        key="weightedKappa",
        name="Weighted kappa",
        meaning="This is agreement beyond chance, where a near level costs less than a far one.",
        method="For a score, Cohen's kappa with quadratic weights, of the picked level and the "
        "level nearest to the rating.",
        unit="decimal",
        better="high",
    ),
    Figure(
        key="withinOne",
        name="Within one level",
        meaning="This is how often the judge is at most one level from the rating.",
        method="For a score, picks that near, over the labelled answers.",
        better="high",
    ),
    Figure(
        key="bias",
        name="Bias, in levels",
        meaning="This is how much higher the judge grades than the raters; below 0, it is harsher.",
        method="For a score, the mean of the picked level minus the rating.",
        unit="decimal",
        better=None,
        column="Bias",
    ),
    replace(_ACCURACY, name="Accuracy", method="Right picks, over the labelled answers."),
    replace(
        _ECE,
        method="The mean gap in ten bins of the pick's probability, over at least 20 cases.",
        tile="always",
    ),
    replace(
        _BRIER,
        name="Brier score, summed",
        method="The squared error, summed over the options. For a noul that doubles it.",
    ),
    Figure(
        key="loss",
        name="Ranked probability score",
        meaning="This is the error of the probabilities, where a near level costs less than a far.",
        method="The ranked probability score for a score question, and otherwise the Brier score.",
        unit="decimal",
        better="low",
    ),
    Figure(
        key="skill",
        name="Skill over the base rate",
        meaning="This is how much the judge improves on always answering the base rates.",
        method="One minus the judge's loss over the loss of the base rates.",
        unit="decimal",
        better="high",
    ),
    replace(_AUROC, method="The same ranking, for a question that has two options."),
    Figure(
        key="pickAuroc",
        name="AUROC for being right",
        meaning="This is how well the judge's sureness tells right answers from wrong ones.",
        method="The chance that a right pick has a higher probability than a wrong one.",
        unit="decimal",
        better="high",
        tile="if measured",
    ),
    replace(
        _ECE,
        key="upperClosedEce",
        name="ECE, bins closed above",
        method="The ECE in the bins `(lo, hi]`, as some publishers cut them, and not `[lo, hi)`.",
        tile="never",
        column=None,
        gate=None,
    ),
    replace(
        _ECE,
        key="confidenceEce",
        name="ECE of the confidence field",
        method="The ECE of the answers' own `confidence`, in ten bins `(lo, hi]`.",
        tile="never",
        column=None,
        gate=None,
    ),
    replace(
        _FLIP_RATE,
        method="Cases whose pick differs between repeats 0 and 1, over those that have both.",
    ),
    replace(
        _ANY_FLIP_RATE,
        name="Flipped in any repeat",
        method="Cases with a pick that differs from repeat 0, over the cases that were repeated.",
    ),
    Figure(
        key="coverage",
        name="Coverage",
        meaning="This is the share of answers of which the judge is at least so sure.",
        method="For each entry of `byConfidence`, picks that reach it, over the labelled answers.",
        better="high",
        tile="never",
    ),
)

CLASSES = FigureGroup(
    "Each class of a choice",
    "benchmark",
    "each of the `classes` of a choice question in `result.answers`",
    Figure(
        key="classPrecision",
        name="Precision",
        meaning="When the judge picks this class, this is how often it is right.",
        method="Right picks of the class, over all its picks.",
        better="high",
        column="Precision",
    ),
    Figure(
        key="classRecall",
        name="Recall",
        meaning="Of the cases that belong to this class, this is how many the judge finds.",
        method="Right picks of the class, over the answers that are labelled with it.",
        better="high",
        column="Recall",
    ),
)

CHANGES = FigureGroup(
    "From one run to another",
    "compare",
    "the top level, and each of `others`",
    Figure(
        key="flipRateOnJudged",
        name="Flipped",
        meaning="Of the checks that were judged, this is how many come out differently.",
        method="Checks whose status differs between the runs, or whose pick does if the question "
        "has no pass rule, over the checks that either run judged.",
        better="low",
        gate=GateRule("max_flip_rate", "flip rate"),
    ),
    replace(
        _FLIP_RATE,
        name="Flipped, of all",
        method="The same checks, over all that were compared, also those that both runs skipped.",
        tile="always",
        replaced_by="flipRateOnJudged",
    ),
    Figure(
        key="meanDrift",
        name="Mean drift",
        meaning="This is how far the judge's probabilities moved, in either direction.",
        method="The mean absolute change in the fail side, in a metric's score, or in the option "
        "that moved most.",
        unit="decimal",
        better="low",
    ),
    Figure(
        key="meanShift",
        name="Shift towards fail",
        meaning="This is how much stricter the judge became.",
        method="The mean signed change in the fail side.",
        unit="decimal",
        better=None,
    ),
    Figure(
        key="newFailures",
        name="New failures",
        meaning="This is how many checks fail now that did not before.",
        method="Checks that fail in B and have any other status in A.",
        unit="count",
        better="low",
        tile="never",
        gate=GateRule("max_new_failures", "new failures"),
    ),
)

PAIRED = FigureGroup(
    "Both runs against labels",
    "compare",
    "`paired`",
    _RECALL_OVER_A,
    _PRECISION_OVER_A,
    Figure(
        key="recallDrop",
        name="Recall drop",
        meaning="This is how many fewer of the true failures are caught than in run A.",
        method="Recall on all of A, minus that of B. Only a gate stores it.",
        better="low",
        tile="never",
        gate=GateRule("max_recall_drop", "recall drop"),
    ),
    Figure(
        key="precisionDrop",
        name="Precision drop",
        meaning="This is how much less often a verdict of fail is right than in run A.",
        method="Failure precision of A, minus that of B. Only a gate stores it.",
        better="low",
        tile="never",
        gate=GateRule("max_precision_drop", "precision drop"),
    ),
    replace(_ACCURACY_ON_ALL, key="accuracyA", name="Right in A", method="Accuracy on all, of A."),
    replace(_ACCURACY_ON_ALL, key="accuracyB", name="Right in B", method="Accuracy on all, of B."),
    _POINTS_OVER_A,
    _ALWAYS_PASSING,
    Figure(
        key="accuracyDrop",
        name="Accuracy drop",
        meaning="This is how much less often a run is right than run A.",
        method="Accuracy on all of A, minus that of B. Only a gate stores it.",
        better="low",
        tile="never",
        gate=GateRule("max_accuracy_drop", "accuracy drop"),
    ),
)

_EACH_RUN = "each of the `runs` of `overall` and of `rubrics`"

RUN_FAILURES = FigureGroup(
    "Failures found",
    "compare",
    _EACH_RUN,
    _RECALL_ON_ALL,
    _RECALL_OVER_A,
    _PRECISION,
    _PRECISION_OVER_A,
)

RUN_ACCURACY = FigureGroup(
    "Accuracy",
    "compare",
    _EACH_RUN,
    _ACCURACY_ON_ALL,
    replace(_UNDECIDED, column="Undecided"),
    _POINTS_OVER_A,
    replace(_ALWAYS_PASSING, column="Always passing"),
)

RUN_CALIBRATION = FigureGroup(
    "Calibration",
    "compare",
    _EACH_RUN,
    replace(_ECE, method="As in a benchmark, of the verdicts or else of the answers.", gate=None),
    replace(_AUROC, column="AUROC"),
)

RUN_AGREEMENT = FigureGroup(
    "Agreement with A",
    "compare",
    _EACH_RUN,
    Figure(
        key="agreementOnJudged",
        name="Same verdict",
        meaning="Of the checks that were judged, this is on how many a run says the same as run A.",
        method="Checks that did not flip, over the checks that either run judged.",
        better=None,
        column="Same verdict",
    ),
    Figure(
        key="agreement",
        name="Same verdict, of all",
        meaning="This is how often a run says the same as run A.",
        method="Checks that did not flip, over the checks compared.",
        better=None,
        column="Same, of all",
        replaced_by="agreementOnJudged",
    ),
    Figure(
        key="accuracyIfAgreed",
        name="Right if they agree",
        meaning="When the two runs give the same verdict, this is how often it is right.",
        method="Right verdicts, over the labelled checks that both decide alike.",
        better="high",
        column="Right if so",
    ),
    Figure(
        key="errorCorrelation",
        name="Errors correlate",
        meaning="Near 1, the judges err on the same checks, so a second reader adds little.",
        method="Pearson's correlation of the errors of each judge's likelier side or pick.",
        unit="decimal",
        better="low",
        column="Errors correlate",
    ),
)

VERSIONS = FigureGroup(
    "Two versions of an application",
    "compare",
    "`versions`, by rubric, and in its `slices`",
    Figure(
        key="failureRateDifference",
        name="True difference",
        meaning="This is how much more often B truly fails than A, on inputs like these.",
        method="The judge's probabilities on the changed outputs, corrected by each version's own "
        "labels, over all the pairs.",
        unit="points",
        better="low",
        column="True difference",
        gate=GateRule("max_regression", "regression", holds_interval=True, fails_beyond=0),
    ),
    Figure(
        key="judgedDifference",
        name="The judge's own",
        meaning="This is how much more often the judge fails B than A, rightly or not.",
        method="Broken minus mended, over all the pairs. The interval also holds the same figure "
        "with undecided checks taken as failures.",
        unit="points",
        better="low",
        column="The judge's own",
    ),
    Figure(
        key="worstDifference",
        name="At worst",
        meaning="This is how much more often B would fail if every changed output were broken.",
        method="Changed outputs, over all the pairs.",
        unit="points",
        better="low",
        tile="never",
    ),
    Figure(
        key="scoreDifference",
        name="Difference in score",
        meaning="This is how much higher the judge scores B than A on a metric.",
        method="The mean of B's score minus A's, over the pairs that have both.",
        unit="decimal",
        better="high",
        column="Score",
    ),
    Figure(
        key="mended",
        name="Mended",
        meaning="This is how many cases the judge fails in A and not in B.",
        method="Counted among the changed outputs.",
        unit="count",
        better="high",
        column="Mended",
    ),
    Figure(
        key="broken",
        name="Broken",
        meaning="This is how many cases the judge fails in B and not in A.",
        method="Counted among the changed outputs.",
        unit="count",
        better="low",
        column="Broken",
    ),
)

CASCADE = FigureGroup(
    "A cascade",
    "cascade",
    "`firstAlone`, `secondAlone` and each point of `curve`",
    Figure(
        key="escalatedOnJudged",
        name="Escalated",
        meaning="Of the checks that are judged, this is the share that go on to the second judge.",
        method="Checks whose likelier side or pick is below the threshold, over the checks that "
        "either run judged.",
        better="low",
        column="Escalated",
    ),
    Figure(
        key="escalated",
        name="Escalated, of all",
        meaning="This is the share of checks that go on to the second judge.",
        method="Checks whose likelier side or pick is below the threshold, over all the checks.",
        better="low",
        column="Escalated, of all",
        replaced_by="escalatedOnJudged",
    ),
    _RECALL_ON_ALL,
    _PRECISION,
    replace(_RECALL_OVER_A, column=None),
    replace(_PRECISION_OVER_A, column=None),
    _ALWAYS_PASSING,
    _ACCURACY_ON_ALL,
    _UNDECIDED,
    replace(
        _POINTS_OVER_A,
        key="overFirst",
        meaning="This is how much more often the cascade is right than the first judge alone.",
    ),
    replace(
        _POINTS_OVER_A,
        key="overSecond",
        name="Points over B",
        meaning="This is how much more often the cascade is right than the second judge alone.",
        column=None,
    ),
)

REQUIRED_CHECKS = FigureGroup(
    "A run's required checks",
    "run",
    "no file, since only `--ci` counts them",
    Figure(
        key="failures",
        name="Failures",
        meaning="This is how many checks the judge failed.",
        method="The failed checks of required rubrics.",
        unit="count",
        better="low",
        gate=GateRule("max_failures", "failed checks"),
    ),
    Figure(
        key="criticalFailures",
        name="Critical failures",
        meaning="This is how many checks of critical rubrics the judge failed.",
        method="The failed checks of required rubrics whose severity is critical.",
        unit="count",
        better="low",
        gate=GateRule("max_critical_failures", "critical failures"),
    ),
    replace(_REVIEW_RATE, method="Checks in review, over the checks that were not skipped."),
    replace(
        AUTOMATION["decidedShare"],
        method="Checks that passed or failed, over the checks that were not skipped.",
        gate=GateRule("min_decided_coverage", "decided", if_missed="incomplete"),
    ),
)

RERUNS = FigureGroup(
    "Flakiness",
    "experiment",
    "`anyFlip` and `gate.flips`",
    Figure(
        key="anyFlip",
        name="Some check flips",
        meaning="This is how often a rerun would change at least one status.",
        method="Simulated reruns in which a check flips, over all the trials.",
        better="low",
    ),
    Figure(
        key="flips",
        name="The gate flips",
        meaning="This is how often a rerun would change the outcome of `--ci`.",
        method="Simulated reruns in which the gates end otherwise, over all the trials.",
        better="low",
    ),
)

SIDE_BY_SIDE = (RUN_FAILURES, RUN_ACCURACY, RUN_CALIBRATION, RUN_AGREEMENT)
GROUPS = (
    VERDICTS,
    AUTOMATION,
    METRIC_SCORE,
    METRIC_THRESHOLDS,
    METRIC_QUESTIONS,
    WHOLE_RUN,
    UNLABELLED_CHECKS,
    ANSWERS,
    CLASSES,
    CHANGES,
    PAIRED,
    *SIDE_BY_SIDE,
    VERSIONS,
    CASCADE,
    REQUIRED_CHECKS,
    RERUNS,
)


def gates_of(command: Command) -> dict[GateRule, Figure]:
    """Return each gate of a command, with the first figure that it holds."""
    gates: dict[GateRule, Figure] = {}
    for group in GROUPS:
        for figure in group:
            if figure.gate and group.command == command:
                gates.setdefault(figure.gate, figure)
    return gates
