"""The migration to model format 7, which has an explicit schema with type tags."""

from localcast.core.schema import Arrays
from localcast.storage.migrations import format_7_constants as constants
from localcast.storage.migrations.formats_2_to_6 import Content, migrate_inferred_schema


def migrate_to_format_7(content: Content, arrays: Arrays) -> None:
    """Format 6 mirrored the runtime classes, held notes as sentences, and stored no constants."""
    arrays[constants.KNOTS_KEY] = constants.KNOTS
    if "running_totals" in content["reading"]["remembered"]:
        # The first models of format 6 still had the inferred schema of format 5.
        migrate_inferred_schema(content)
    _rename_keys(content, reading="read_options", reanalysis="is_reanalysis", forecaster="pipeline")
    _rename_keys(content["read_options"], remembered="inferred_schema")
    # Earlier formats omit the reading options that did not exist yet.
    added_options = ("box", "point", "position", "elevation", "accumulation", "encoding")
    content["read_options"] = dict.fromkeys(added_options) | content["read_options"]
    content["settings"] = {"preset": None, "epochs": None, "model_type": None} | content["settings"]
    content["diagnostics"] = [
        {"code": "stored_text", "parameters": {"text": text}} for text in content.pop("notes")
    ]
    pipeline = _rename_keys(
        content["pipeline"],
        sites="site_names",
        places="coordinates",
        climate="feature_pipeline",
        parts="models",
        held_out_rmse="out_of_fold_rmse",
        guided="guidance_postprocessor",
    )
    pipeline["cell_radius_km"] = pipeline.pop("reach_km", None)
    _migrate_feature_pipeline(pipeline["feature_pipeline"])
    for model in pipeline["models"]:
        _migrate_model(model)
    task = pipeline["feature_pipeline"]["task"]
    pipeline["baselines"] = _convert_baselines(pipeline["baselines"], task)
    if pipeline["copula"]:
        _migrate_copula(pipeline["copula"])
    if pipeline["guidance_postprocessor"]:
        _migrate_postprocessor(pipeline["guidance_postprocessor"])


def _rename_keys(content: Content, /, **new_names: str) -> Content:
    for old_name, new_name in new_names.items():
        content[new_name] = content.pop(old_name)
    return content


def _migrate_task(owner: Content) -> None:
    owner["task"] = _rename_keys(dict(owner.pop("layout")), inputs="covariates")


def _migrate_feature_pipeline(features: Content) -> None:
    _migrate_task(features)
    _rename_keys(features, normals="climatology", memory="autocorrelation", neighbours="neighbors")
    features["static_features"] = features.pop("traits", None)
    features["config"] = constants.FEATURE_CONFIG
    _migrate_climatology(features["climatology"])
    _rename_keys(
        features["neighbors"],
        sites="neighbor_indices",
        sizes="residual_std",
        useful="is_available",
        directions="direction_weights",
    )


def _migrate_climatology(climatology: Content) -> None:
    climatology["config"] = constants.CLIMATOLOGY_CONFIG
    _rename_keys(
        climatology,
        seasonal="has_seasonal_cycle",
        known="is_fitted",
        last_day="trend_origin_day",
        doubt="unobserved_hour_std",
    )


def _migrate_model(model: Content) -> None:
    _migrate_task(model)
    _migrate_calibration(model["calibration"])
    if "validation" in model:
        _migrate_window_rnn(model)
    else:
        _migrate_residual_rnn(model)


def _migrate_residual_rnn(model: Content) -> None:
    model["type"] = "residual_rnn"
    predictor = _rename_keys(
        model["predictor"], linear="ridge", schedule="sampling", trust="correction_weights"
    )
    predictor["ridge"] = _convert_ridge(predictor["ridge"])
    predictor["scaling"] = constants.RESIDUAL_SCALING_CONFIG
    _rename_keys(
        predictor["sampling"], updates="update_count", warm_up="warmup_steps", span="output_steps"
    )
    _rename_keys(
        predictor["ensemble"]["architecture"],
        cell="rnn_type",
        sequence_inputs="encoder_input_count",
        head_inputs="head_input_count",
        sites="site_count",
        outputs="output_count",
        layers="layer_count",
    )


def _migrate_window_rnn(model: Content) -> None:
    model["type"] = "window_rnn"
    _rename_keys(model, validation="validation_statistics", in_sample="in_sample_scores")
    _rename_keys(
        model["validation_statistics"],
        errors="mse",
        channels="channel_means",
        columns="column_means",
        drift="imputation_mse",
    )
    predictor = _rename_keys(model["predictor"], box="bounding_box", networks="ensemble")
    predictor["layout_version"] = constants.WINDOW_RNN_LAYOUT_VERSION
    _rename_keys(predictor["scaler"], origin="offset", size="scale")
    ensemble = _rename_keys(
        predictor["ensemble"],
        shape="architecture",
        size="members_per_split",
        curves="learning_curves",
    )
    _rename_keys(
        ensemble["architecture"],
        cell="rnn_type",
        inputs="input_count",
        layers="layer_count",
        outputs="output_count",
    )


def _convert_ridge(ridge: Content) -> Content:
    """Return a copy, since the model and the baseline of format 1 share one dictionary."""
    return _rename_keys(
        ridge | {"config": constants.RIDGE_CONFIG},
        fading="damping_factors",
        shared="global_weights",
        local="site_weights",
        errors="out_of_fold_mse",
    )


def _migrate_calibration(calibration: Content) -> None:
    _rename_keys(calibration, errors="residual_calibrators", rain="hurdle_calibrators")
    for calibrator in calibration["residual_calibrators"].values():
        _rename_keys(calibrator, shape="residual_quantiles", never_negative="is_nonnegative")
        calibrator["knots"] = constants.KNOTS_KEY
    for calibrator in calibration["hurdle_calibrators"].values():
        calibrator |= {"knots": constants.KNOTS_KEY, "config": constants.HURDLE_CONFIG}
        _rename_keys(
            calibrator,
            chance_weights="occurrence_weights",
            shape="log_excess_quantiles",
            drizzle="drizzle_ratio",
            least="min_drizzle",
        )


def _convert_baselines(baselines: Content, task: Content) -> Content:
    """Return each baseline as a model of its own."""
    persistence_fields = {"uses_low_frequency_anomaly": baselines["follow_level"]}
    fields_by_system = {
        "climatology": persistence_fields,
        "damped_persistence": persistence_fields
        | {"damping_factors": baselines["damped"]["shares"]},
        "ridge": {"predictor": _convert_ridge(baselines["ridge"])},
    }
    models = {}
    for system, fields in fields_by_system.items():
        calibration = baselines["calibrations"][system]
        _migrate_calibration(calibration)
        models[system] = {"type": system, "task": task, "calibration": calibration, **fields}
    return models


def _migrate_copula(copula: Content) -> None:
    _rename_keys(copula, places="coordinates", days="issue_days", deviates="normal_scores")
    copula["quantization_scale"] = constants.COPULA_QUANTIZATION_SCALE


def _migrate_postprocessor(postprocessor: Content) -> None:
    _rename_keys(
        postprocessor,
        vocabulary="schema",
        normals="guidance_climatology",
        corrections="emos_models",
        sites="fitted_site_masks",
        fold_corrections="fold_emos_models",
        block_starts="block_start_times",
    )
    postprocessor["predictor_system"] = "ridge"
    postprocessor["feature_config"] = constants.GUIDANCE_FEATURE_CONFIG
    postprocessor["design_config"] = constants.GUIDANCE_DESIGN_CONFIG
    _rename_keys(postprocessor["schema"], rooted="sqrt_mask")
    _migrate_climatology(postprocessor["guidance_climatology"])
    _migrate_copula(postprocessor["copula"])
    for by_target in (postprocessor["emos_models"], *postprocessor["fold_emos_models"]):
        for emos in by_target.values():
            _migrate_emos(emos)


def _migrate_emos(emos: Content) -> None:
    emos["basis"] = _rename_keys(
        emos.pop("design"), leads="lead_range", explained="auxiliary_weights", sizes="residual_std"
    )
    emos["basis"]["config"] = constants.LEAD_TIME_BASIS_CONFIG
    if "rain_weights" in emos:
        emos["type"] = "censored_logistic"
        emos["prior_weight"] = constants.PRECIPITATION_PRIOR_WEIGHT
        _rename_keys(emos, rain_weights="location_scale_weights", least="censoring_threshold")
    else:
        emos["type"] = "continuous"
        emos["knots"] = constants.KNOTS_KEY
        _rename_keys(
            emos,
            weights="global_weights",
            local="site_weights",
            spread_weights="scale_weights",
            shape="residual_quantiles",
        )
