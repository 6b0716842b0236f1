"""demo-td3."""
