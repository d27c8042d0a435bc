"""Published figures of healthy adults. Each says how its method differs from ours."""

from airway_mfn.anatomy.glossary._figure import Normal

_HALF_MAXIMUM = "Our fitted walls are thinner than those of tools that take the half maximum."

TRACHEA = Normal(
    "10 to 23 mm in women, and 13 to 27 mm in men",
    "Breatnach et al., AJR 1984;142:903",
    "Those are widths on radiographs, within three standard deviations. Ours is from the area.",
    (10, 27),
)
PI10 = Normal(
    "About 3.5 mm in women, and 3.7 mm in men",
    "Dudurych et al., Radiology 2024, doi:10.1148/radiol.232677",
    f"Their walls were segmented on low-dose CT. {_HALF_MAXIMUM} So our Pi10 reads lower.",
)
SUBSEGMENTAL_WALL = Normal(
    "39 to 71%, from a lumen of 0.66 (SD 0.06) of the outer diameter",
    "PubMed 7790543",
    f"That was measured on a console, on slices of 1.5 and 5 mm. {_HALF_MAXIMUM}",
    (39, 71),
)
LUNG_VOLUME = Normal(
    "4468 mL (SD 1271)",
    "Cheng et al., Int J Chron Obstruct Pulmon Dis 2019;14:1657",
    "Those are Chinese adults of both sexes. Height, sex and the breath matter much.",
    (1926, 7010),
)
LAA950 = Normal(
    "2.0% (SD 2.7)",
    "Zach et al., Invest Radiol 2012;47:596",
    "That is at full inspiration, in COPDGene. Noise and sharp kernels raise it severalfold.",
    (0, 7.4),
)
AIRWAY_TO_LUNG = Normal(
    "A mean of 0.033",
    "Smith et al., JAMA 2020;323:2268, as Pulmonology Advisor reported it",
    "That is a general population. Our sites may differ from theirs, and ours reads higher.",
)
LUMEN_TO_ARTERY = Normal(
    "0.79 (SD 0.16)",
    "Diaz et al., Respirology 2017;22:108",
    "That is along RB1 and RB10 of never-smokers. Ours is the median over all lobes.",
    (0.47, 1.11),
)
