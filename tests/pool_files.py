"""Invented gene tables, and sources made from them."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from geo_files import matrix_text, zipped

HUMAN, MOUSE, RAT = "Homo sapiens", "Mus musculus", "Rattus norvegicus"
GENE2UNIGENE = "/gene/DATA/ARCHIVE/gene2unigene"
LINKS = (Path(__file__).parent / "pool" / "cases" / "gene2unigene").read_text()
# Gene 106 shares its lowest cluster with gene 107, and has another to itself.
LINKS += "106\tHs.7\n106\tHs.9100\n106\tHs.10000\n107\tHs.7\n202\tMm.9002\n301\tRn.1\n302\tRn.2\n"
#: Entrez id, symbol, aliases and Ensembl id.
GENES = {
    HUMAN: [
        (101, "GENEA", "OLDA|SHARED|GENED", "ENSG00000000101"),
        (102, "GENEB", "SHARED", "ENSG00000000102"),
        (103, "GENEC", "-", "ENSG00000000103"),
        (104, "GENED", "-", "ENSG00000000104"),
        (105, "MARCH1", "-", "ENSG00000000105"),
        (106, "C1orf6", "-", "ENSG00000000106"),
        (107, "GENEG", "-", "ENSG00000000107"),
        (108, "HLA-X", "-", "ENSG00000000108"),
    ],
    MOUSE: [(201, "Genea", "-", "ENSMUSG00000000201"), (202, "Gm2", "-", "ENSMUSG00000000202")],
    RAT: [(301, "Genea", "-", "ENSRNOG00000000301"), (302, "Ratty", "-", "ENSRNOG00000000302")],
}
BUILD = """ID          Hs.9001
TITLE       made-up protein A
STS         ACC=AA000009 UNISTS=1
SEQUENCE    ACC=NM_900001.2; NID=g1; SEQTYPE=mRNA
SEQUENCE    ACC=AA000001.1; NID=g2; CLONE=IMAGE:11; END=5'; SEQTYPE=EST
//
ID          Hs.9005
SEQUENCE    ACC=H00004.1; NID=g3; CLONE=UI-H-bg-02-UI; SEQTYPE=EST
//
ID          Hs.555
SEQUENCE    ACC=AA000555.1; NID=g4; CLONE=IMAGE:55; SEQTYPE=EST
//
"""


def gene_info_path(organism):
    return f"/gene/DATA/GENE_INFO/Mammalia/{organism.replace(' ', '_')}.gene_info.gz"


def ncbi_files():
    files = {
        GENE2UNIGENE: LINKS.encode(),
        "/repository/UniGene/Homo_sapiens/Hs.data.gz": zipped(BUILD),
    }
    for organism, genes in GENES.items():
        rows = [
            f"1\t{gene}\t{symbol}\t-\t{aliases}\tMIM:1|Ensembl:{ensembl}\t1\t-\t-\tprotein-coding"
            f"\t{symbol}\t-\tO\t-\t20180301\t-\n"
            for gene, symbol, aliases, ensembl in genes
        ]
        # A subspecies' gene, with the first gene's symbol.
        rows.append(rows[0].replace(f"1\t{genes[0][0]}\t", "2\t9999\t", 1))
        files[gene_info_path(organism)] = zipped("#tax_id\tGeneID\n" + "".join(rows))
    return files


def values_of(rows, samples=("s1", "s2")):
    """Samples x rows: the first sample is 5, 6, 7..., and each later one is 0.5 higher."""
    values = 5 + np.arange(len(rows)) + 0.5 * np.arange(len(samples))[:, None]
    return pd.DataFrame(values, index=list(samples), columns=list(rows))


def table(path, rows, samples=("s1", "s2"), shift=0):
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    (values_of(rows, samples).T + shift).rename_axis("gene").to_csv(path)
    return path


def annotated(rows, samples=("s1", "s2"), **obs):
    values = values_of(rows, samples)
    return AnnData(values.to_numpy(), pd.DataFrame(obs, index=values.index), values.T[[]])


def series(accession, values, platform="GPL1", organism=HUMAN, **attributes):
    path = Path(f"{accession}-{platform}_series_matrix.txt")
    text = matrix_text(values, platform, organism_ch1=organism, **attributes)
    path.write_text(text.replace('"GSE1"', f'"{accession}"'))
    return path


def platform_record(accession, columns, organism=HUMAN):
    rows = pd.DataFrame(columns).to_csv(sep="\t", index=False, lineterminator="\n")
    return (
        f"^PLATFORM = {accession}\n!Platform_organism = {organism}\n"
        f"!platform_table_begin\n{rows}!platform_table_end\n"
    )


def first_sample(adata):
    return adata.to_df().iloc[0].dropna().to_dict()


def notes(adata):
    return " ".join(adata.uns["geome"]["notes"]["note"])
