-- Each campaign has 200 views and 200 clicks, so their join has 100 times their rows. Few campaigns are audited.
SELECT v.page, k.page AS target, a.reason
FROM views v JOIN clicks k ON v.campaign = k.campaign JOIN audits a ON a.campaign = k.campaign
