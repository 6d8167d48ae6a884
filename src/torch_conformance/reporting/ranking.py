from torch_conformance.reporting.analysis.ranking import rank_blockers

__all__ = ["rank_blockers"]
