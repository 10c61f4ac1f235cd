"""What every reader returns: values as submitted, before any mapping or scaling."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from geome.io.batch import Origin as Origin
from geome.io.batch import Platform as Platform


@dataclass(frozen=True)
class Batch:
    """One study on one platform."""

    study: str
    #: A GPL accession; "" when not stated.
    platform: str
    #: Samples x probes, NaN where missing.
    values: NDArray[np.float64]
    #: Text ids, which may repeat.
    probes: pd.Index
    #: Indexed by sample id: ``title``, ``source`` and a column for each characteristic.
    samples: pd.DataFrame
    origins: tuple[Origin, ...]
    #: Such as "Homo sapiens"; "" when not stated.
    organism: str = ""
    channels: int = 1
    #: A DataSet's own word for its values, such as "count" or "log ratio"; "" when not stated.
    value_type: str = ""
    #: The platform's table, when the same file held it.
    annotation: Platform | None = None
